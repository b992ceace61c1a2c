/* The page of a sweep, or of several merged. */

const setting = (row, name) => row.options[name] ?? "default";

/* A value such as "2" or "yes" means nothing without its option's name. */
const rowLabel = (row, names) => joined(names.map(name => {
  const value = setting(row, name);
  return /^([\d.e-]+|yes|no|none|full|default)$/.test(value) ? `${name} ${value}` : value;
}));

/* Speed-up over an option that counts something, with a curve for each choice of the others. */
function speedUpCard(rows, columns, option) {
  const others = columns.filter(name => name !== option), groups = new Map();
  for (const row of rows.filter(each => Number(setting(each, option)) > 0)) {
    const name = rowLabel(row, others);
    groups.set(name,
      [...groups.get(name) || [], [Number(setting(row, option)), row.train_seconds]]);
  }
  const ticks = [...new Set([...groups.values()].flat().map(([x]) => x))].sort((a, b) => a - b);
  const series = [...groups]
    .map(([name, points]) => [name, points.sort((a, b) => a[0] - b[0])])
    .filter(([, points]) => points.length > 1 && points[0][0] === ticks[0])
    .map(([name, points], i) => ({name: name || "measured", colour: colour(i),
      points: points.map(([x, seconds]) => [x, points[0][1] / seconds])}));
  if (series.length === 0) return null;
  if (option === "threads" || option === "ranks")
    series.push({name: "ideal", colour: "var(--soft)", dashed: true,
      points: ticks.map(x => [x, x / ticks[0]])});
  return card(`Speed-up by ${option}`, `Each curve against its own time with ${option} ${ticks[0]}`,
    chart(series, {label: "Speed-up", x: option, ticks, zero: true, format: times,
      tick: value => `${digits(value, 6)}×`}));
}

/* What each combination's quality costs. Beyond eight, the first column decides the colour. */
function tradeOffCard(rows, columns, key, cost, unit) {
  const quality = qualities.find(each => rows.some(row => known(row[each.key])));
  if (!quality || rows.length < 2) return null;
  const groups = rows.map(row => rowLabel(row, rows.length > 8 ? columns.slice(0, 1) : columns));
  const series = rows.map((row, i) => ({
    name: groups.indexOf(groups[i]) === i && groups[i], title: rowLabel(row, columns),
    colour: colour([...new Set(groups)].indexOf(groups[i])), points: [[row[key], row[quality.key]]],
  }));
  const title = `${quality.title} against ${cost}`;
  return card(title, `The best are at the ${quality.best === least ? "bottom" : "top"} left`,
    chart(series, {...quality, label: title, x: unit, scatter: true}));
}

const sweepMeasures = [
  {title: "time", key: "train_seconds", format: duration, best: least, bars: "Training time",
    award: "Fastest"},
  {title: "spread", key: "spread", format: format(value => `${(100 * value).toFixed(0)}%`)},
  {title: "speed-up", key: "speedup", format: times, best: greatest},
  {title: "samples/s", key: "samples_per_second", format: count, best: greatest},
  {title: "accuracy", key: "val_accuracy", format: percent, best: greatest,
    bars: "Validation accuracy", award: "Most accurate"},
  {title: "IoU", key: "val_iou", format: percent, best: greatest, bars: "Validation IoU",
    award: "Highest IoU"},
  {title: "RMSE", key: "val_rmse", format: figure, best: least, bars: "Validation RMSE",
    award: "Lowest RMSE"},
  {title: "validation loss", key: "val_loss", format: figure, best: least},
  {title: "energy", key: "joules", format: joules, best: least, bars: "Energy",
    award: "Least energy"},
  {title: "power", key: "watts", format: watts},
  {title: "memory", key: "memory_bytes", format: bytes, best: least, bars: "Peak memory",
    award: "Least memory"},
  {title: "on the device", key: "device_memory_bytes", format: bytes, best: least},
];

function sweepPage({name, commands, columns, rows, version, warnings}) {
  const done = rows.filter(row => !row.error), failed = rows.length - done.length;
  const distinct = key => joined([...new Set(done.map(row => row[key]))], "; ");
  const repeats = greatest(done.map(row => row.runs));
  const measures = sweepMeasures.filter(measure => measure.bars).map(measure => {
    const measured = done.filter(row => known(row[measure.key]));
    const best = measure.best(measured.map(row => row[measure.key]));
    const [winner] = measured.filter(row => row[measure.key] === best)
      .sort((a, b) => a.train_seconds - b.train_seconds); /* of equals, the fastest */
    return {...measure, measured, winner};
  }).filter(measure => measure.winner);
  const barCards = measures.map(({bars: title, key, format, measured, winner}) => card(title, null,
    bars(measured.map(row => ({label: rowLabel(row, columns), text: format(row[key]),
      parts: [{value: row[key], colour: colour(row[key] === winner[key] ? 2 : 0)}]})))));
  const figures = sweepMeasures.map(measure => ({...measure, value: row => row[measure.key]}));
  return {
    header: heading(name, joined([`${plural(rows.length, "combination")} of ${columns.join(", ")}`,
      repeats > 1 && `the median of ${repeats} runs`, failed > 0 && `${failed} failed`]),
    warnings.map(warning => WARNING + warning)),
    tiles: measures.map(({award, key, format, winner}) =>
      tile(award, format(winner[key]), rowLabel(winner, columns))),
    cards: [
      card("Results", "Speed-up is in training time, against the first row that ran",
        table([...columns.map(title => ({title, cell: row => setting(row, title)})), ...figures],
          rows), true),
      barCards,
      ["threads", "ranks", "batch", "block-size"].filter(option => columns.includes(option))
        .map(option => speedUpCard(done, columns, option)),
      tradeOffCard(done, columns, "train_seconds", "time", "seconds of training"),
      tradeOffCard(done, columns, "joules", "energy", "joules"),
      card("Sweep", null, details([
        ["command", commandLines(commands)], ["hardware", distinct("hardware")],
        ["machine", distinct("machine")], ["power mode", distinct("power_mode")],
        ["energy", distinct("energy_sensor")], ["not metered", distinct("energy_reason")],
        ["version", `xarxa ${version}`]])),
    ],
  };
}
