/* Charts: curves and scatters in SVG, drawn again whenever their width changes, and bars. */

const drawers = [];

/* About `wanted` round steps that cover the values. */
function linearAxis(values, wanted, {whole, zero, tight, most = Infinity}) {
  let low = zero ? 0 : least(values), high = greatest(values);
  if (high - low <= 1e-9 * Math.abs(high)) {
    const margin = whole ? 1 : Math.abs(high) / 10 || 1;
    [low, high] =
      [low >= 0 ? Math.max(low - margin, 0) : low - margin, Math.min(high + margin, most)];
  }
  const rough = (high - low) / wanted, power = 10 ** Math.floor(Math.log10(rough));
  const step =
    Math.max(power * [1, 2, 5, 10].find(size => size * power >= 0.75 * rough), whole ? 1 : 0);
  const ticks = [];
  for (let i = Math.floor(low / step + 1e-9); i <= Math.ceil(high / step - 1e-9); i++)
    if (!tight || (i * step >= low && i * step <= high)) ticks.push(i * step || 0);
  if (!tight) [low, high] = [ticks[0], ticks[ticks.length - 1]];
  return {ticks, share: value => (value - low) / (high - low)};
}

function logAxis(values, wanted) {
  const low = Math.floor(Math.log10(least(values))), high = Math.ceil(Math.log10(greatest(values)));
  const ticks = [];
  for (let power = high; power >= low; power -= Math.ceil((high - low) / (wanted + 2)))
    ticks.push(10 ** power);
  return {ticks, share: value => (Math.log10(value) - low) / (high - low)};
}

const legend = series => html("div", {class: "legend"},
  series.filter(each => each.name && !each.edge)
    .map(each => html("span", {}, swatch(each.colour), each.name)));

/* Shows, beside the pointer, each curve's value at the nearest x. */
function followPointer(plot, image, series, options, place) {
  const tip = html("div", {class: "tip", hidden: true});
  const line = svg("line", {class: "guide", y1: place.top, y2: place.bottom, visibility: "hidden"});
  plot.append(tip);
  image.append(line);
  const all = series.flatMap(each => each.points.map(point => point[0]));
  image.onpointermove = event => {
    const pointer = event.clientX - image.getBoundingClientRect().left;
    const distance = x => Math.abs(place.x(x) - pointer);
    const x = all.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    tip.replaceChildren(html("b", {}, `${options.x}: ${digits(x, 9)}`), ...series.flatMap(each =>
      each.points.filter(point => point[0] === x).slice(0, 1).map(point =>
        html("div", {}, swatch(each.colour),
          joined([each.name, options.format(point[1])], ": ")))));
    tip.style.cssText = pointer < plot.clientWidth / 2 ? `left:${place.x(x) + 10}px`
      : `right:${plot.clientWidth - place.x(x) + 10}px`;
    tip.hidden = false;
    fill(line, {x1: place.x(x), x2: place.x(x), visibility: "visible"}, []);
  };
  image.onpointerleave = () => {
    tip.hidden = true;
    line.setAttribute("visibility", "hidden");
  };
}

function drawSeries(each, place, options) {
  const at = each.points.map(([x, y]) => [place.x(x).toFixed(1), place.y(y).toFixed(1)]);
  const faint = options.scatter && at.length > 50;
  const dotted =
    options.scatter || at.length === 1 || (at.length <= 30 && !each.dashed && !each.plain);
  const outline = each.band && [...each.band[0], ...[...each.band[1]].reverse()]
    .filter(point => point.every(known)).map(([x, y]) => [place.x(x), place.y(y)]);
  return !each.edge && [
    outline && svg("polygon", {style: `fill:${each.colour}`, "fill-opacity": 0.2,
      points: outline.join(" ")}),
    !options.scatter && svg("polyline", {class: each.dashed ? "curve dashed" : "curve",
      style: `stroke:${each.colour}`, points: at.join(" ")}),
    dotted && svg("g", {style: `fill:${each.colour}`, "fill-opacity": faint && 0.4},
      each.title && svg("title", {}, each.title),
      at.map(([cx, cy]) => svg("circle", {cx, cy, r: options.scatter && !faint ? 4.5 : 2.8}))),
  ];
}

function drawChart(plot, series, options) {
  const width = Math.max(plot.clientWidth, 200), height = options.height || 250;
  const values = index => series.flatMap(each => each.points.map(point => point[index]));
  const both = options.diagonal && (options.corners ? [0, 1] : [...values(0), ...values(1)]);
  const yAxis = options.log ? logAxis(values(1), 5)
    : linearAxis(both || values(1), 5, {zero: options.zero, most: options.most});
  const xAxis = both ? yAxis
    : linearAxis(values(0), width / 90, {whole: options.whole, tight: !options.scatter});
  const yText = options.tick || (value => digits(value, 7));
  const left =
    12 + 7 * greatest(yAxis.ticks.map(value => yText(value).length)) + (options.y ? 18 : 0);
  const right = width - 18, top = 8, bottom = height - 38;
  const place = {
    top, bottom,
    x: value => left + xAxis.share(value) * (right - left),
    y: value => bottom - yAxis.share(value) * (bottom - top),
  };
  const xTicks = options.ticks || xAxis.ticks;
  const room = 10 + 7 * greatest(xTicks.map(value => digits(value, 7).length));
  let last = -Infinity;
  const image = svg("svg", {width, height, role: "img", "aria-label": options.label},
    yAxis.ticks.map(value => [
      svg("line", {class: "grid", x1: left, x2: right, y1: place.y(value), y2: place.y(value)}),
      svg("text", {x: left - 8, y: place.y(value) + 4, "text-anchor": "end"}, yText(value))]),
    xTicks.filter(value => place.x(value) - last >= room && (last = place.x(value))).map(value =>
      svg("text", {x: place.x(value), y: bottom + 17, "text-anchor": "middle"}, digits(value, 7))),
    svg("text", {x: (left + right) / 2, y: height - 4, "text-anchor": "middle"}, options.x),
    options.y && svg("text", {x: -(top + bottom) / 2, y: 11, transform: "rotate(-90)",
      "text-anchor": "middle"}, options.y),
    both && svg("line", {class: "guide", x1: left, y1: bottom, x2: right, y2: top}),
    series.map(each => drawSeries(each, place, options)));
  plot.replaceChildren(image);
  if (!options.scatter) followPointer(plot, image, series, options, place);
}

/* A series is {name, title, colour, points: [[x, y], ...], dashed, band: [lower, upper points],
 * edge}. An edge only counts for the axes and the pointer. Points with a missing figure are left
 * out, and with no points at all there is no chart. */
function chart(given, options) {
  const series = given
    .map(each => ({...each, points: each.points.filter(point => point.every(known))}))
    .filter(each => each.points.length > 0);
  if (series.length === 0) return null;
  const heights = series.flatMap(each => each.points.map(point => point[1]));
  const log = options.mayBeLog && least(heights) > 0 && greatest(heights) > 25 * least(heights);
  const plot = html("div", {class: "plot"});
  let drawnWidth;
  drawers.push(() => {
    if (plot.clientWidth !== drawnWidth) drawChart(plot, series, {format: figure, ...options, log});
    drawnWidth = plot.clientWidth;
  });
  return html("div", {}, legend(series), plot);
}

/* A bar is {label, parts: [{value, colour}], text}. */
function bars(rows, key = []) {
  if (rows.length === 0) return null;
  const longest = greatest(rows.map(row => sum(row.parts.map(part => part.value)))) || 1;
  return html("div", {class: "scroll"}, key.length > 0 && legend(key),
    html("div", {class: "bars"}, rows.map(row => [
      html("span", {}, row.label),
      html("div", {class: "bar"}, row.parts.map(part => html("i",
        {style: `width:${100 * part.value / longest}%;background:${part.colour}`}))),
      html("span", {class: "number"}, row.text)])));
}
