/* Where a run's model is wrong: confusion, the worst samples, and predicted against actual. */

const outputName = (run, index) => String(run.names?.[index] ?? index);

/* A cell's ink, from its share of its row. Errors are rare, so their scale is stretched. */
const ink = (right, share) => (right ? 0.1 + 0.9 * share : 0.1 + 0.9 * Math.sqrt(share));
const inkColour = right => (right ? [42, 102, 217] : [224, 100, 26]);

function confusionTable(run, classes, cells) {
  const names = classes.map((_, i) => outputName(run, i));
  const counts = new Map(cells.map(([actual, predicted, n]) => [`${actual},${predicted}`, n]));
  const longest = greatest(names.map(name => name.length));
  const label = (name, style) => html("th", {title: name, style}, html("div", {}, name));
  const cell = (actual, predicted) => {
    const n = counts.get(`${actual},${predicted}`);
    if (!n) return html("td", {});
    const right = actual === predicted, alpha = ink(right, n / classes[actual].samples);
    return html("td", {
      title: `${count(n)} of ${names[actual]} taken for ${names[predicted]}`,
      style: `background:rgba(${inkColour(right)},${alpha});${alpha > 0.65 ? "color:#fff" : ""}`,
    }, String(n));
  };
  const style =
    joined(["matrix", longest * names.length > 36 && "turned", names.length > 12 && "dense"], " ");
  return html("div", {class: "scroll"}, html("table", {class: style},
    html("thead", {}, html("tr", {}, label("", `width:${Math.min(longest, 12) + 1.5}ch`),
      names.map(name => label(name)))),
    html("tbody", {}, names.map((name, actual) =>
      html("tr", {}, label(name), names.map((_, predicted) => cell(actual, predicted)))))));
}

function paint(width, height, attributes, setPixels) {
  const canvas = html("canvas", {width, height, ...attributes});
  const image = new ImageData(width, height);
  setPixels(image.data);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

/* Neighbouring classes share a pixel when there are too many to see one by one. */
function confusionPicture(classes, cells) {
  const group = Math.ceil(classes.length / 128), side = Math.ceil(classes.length / group);
  const counts = new Float64Array(side * side), totals = new Float64Array(side);
  const right = new Float64Array(side);
  for (const [actual, predicted, n] of cells) {
    const row = Math.floor(actual / group);
    counts[row * side + Math.floor(predicted / group)] += n;
    totals[row] += n;
    right[row] += actual === predicted ? n : 0;
  }
  return html("div", {}, paint(side, side, {class: "heat"}, pixels => counts.forEach((n, i) => {
    const row = Math.floor(i / side), isRight = row === i % side && 2 * right[row] >= n;
    if (n > 0) pixels.set([...inkColour(isRight), 255 * ink(isRight, n / totals[row])], 4 * i);
  })));
}

function gallery(run, worst) {
  return html("div", {class: "gallery"}, worst.map(sample => {
    const actual = outputName(run, sample.actual), predicted = outputName(run, sample.predicted);
    const title = `${sample.name}\n${actual}, taken for ${predicted}; loss ${figure(sample.loss)}`;
    return html("figure", {title}, thumbnailCanvas(sample.picture),
      html("div", {}, actual), html("div", {class: "wrong"}, `→ ${predicted}`));
  }));
}

/* A whole path would push the other columns out of sight. */
const sampleName = ({name}) => html("span", {title: name}, name.slice(name.lastIndexOf("/") + 1));

function classCards(run, {classes, confusion, worst, places, masks}, when) {
  const counted = masks ? "pixels" : places ? "steps" : "samples";
  const overlap = row => row.correct / (row.samples + row.predicted - row.correct);
  const named = key => ({title: key, cell: row => outputName(run, row[key])});
  const few = classes.length <= 20;
  const pictured = worst.length > 0 && worst.every(each => each.picture);
  const pairs = (confusion || []).filter(([actual, predicted]) => actual !== predicted)
    .sort((a, b) => b[2] - a[2]).slice(0, 14).map(([actual, predicted, n]) =>
      ({actual, predicted, n}));
  const rows = classes.map((each, i) => ({...each, class: i, recall: each.correct / each.samples}))
    .filter(row => few || row.samples > 0);
  if (!few) rows.sort((a, b) => a.recall - b.recall);
  return [
    masks && masksCard(run, {masks, classes}, when),
    card("Confusion", `A row for each actual class, a column for each prediction, ${when}`,
      confusion &&
        (few ? confusionTable(run, classes, confusion) : confusionPicture(classes, confusion))),
    card("Worst mistakes", "The wrong predictions with the highest loss: actual → predicted",
      pictured ? gallery(run, worst) : worst.length > 0 && table([
        {title: "sample", cell: sampleName}, named("actual"), named("predicted"),
        {title: "loss", value: row => row.loss, format: figure}], worst.slice(0, 10))),
    card("Most confused", null, !few && pairs.length > 0 && table([named("actual"),
      named("predicted"), {title: counted, value: row => row.n, format: count}], pairs)),
    card("Classes", few ? null : `The weakest of ${count(classes.length)}`, table([named("class"),
      {title: counted, value: row => row.samples, format: count},
      {title: "precision", value: row => row.correct / row.predicted, format: percent},
      {title: "recall", value: row => row.recall, format: percent},
      ...(masks ? [{title: "IoU", value: overlap, format: percent}] : [])], rows.slice(0, few ? 20 : 14))),
  ];
}

function targetCards(run, {targets, samples, places}, when) {
  return targets.map((points, i) => card(
    joined(["Predicted against actual", run.names?.[i] ?? (targets.length > 1 && `target ${i}`)],
      ": "),
    (places ? "The last counted step of " : "") +
      `${points.length < samples ? `${count(points.length)} of ` : ""}` +
      `${plural(samples, "validation sample")}, ${when}`,
    chart([{colour: colour(0), points}], {label: "Predicted against actual", x: "actual",
      y: "predicted", scatter: true, diagonal: true, height: 340})));
}

/* A row is [actual, lowest, middle, highest], and has only the first before the forecasts begin. */
function forecastCard({target, series, from, to, horizon, band, rows}, when) {
  const first = rows.findIndex(row => row.length > 1);
  const points = index => rows.map((row, i) => [i - first + 1, row[index]]);
  const ahead = horizon === 1 ? "one row ahead" : `made anew every ${plural(horizon, "row")}`;
  return card(`Forecast: ${[target, ...series].join(", ")}`,
    joined([`The end of the validation part, ${ahead}`, from && `${from} to ${to}`,
      band && `the band is from quantile ${band[0]} to ${band[1]}`, when], "; "),
    chart([{name: "actual", colour: colour(1), points: points(0)},
      {name: "forecast", colour: colour(0), points: points(2), band: band && [points(1), points(3)]},
      ...(band || []).map((level, i) =>
        ({name: `quantile ${level}`, colour: colour(0), points: points(1 + 2 * i), edge: true}))],
      {label: "Forecast", x: "row", whole: true, height: 340}));
}

function validationCards(run) {
  const {validation} = run;
  if (!validation) return [];
  const when = `after epoch ${count(validation.epoch)}`;
  return [...(validation.forecast ? [forecastCard(validation.forecast, when)] : []),
    ...labelCards(run, validation, when), ...errorCards(validation, when),
    ...(validation.classes ? classCards(run, validation, when) : []),
    ...(validation.targets ? targetCards(run, validation, when) : [])];
}
