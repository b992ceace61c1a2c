/* The page of one run, and that of several laid over each other. */

const curve = (run, key, x = "epoch") => run.metrics.map(record => [record[x], record[key]]);
const wholePercent = value => `${digits(100 * value, 6)}%`;
const byEpoch = {x: "epoch", whole: true};

/* The measure of quality that the runs have. */
const qualities = [
  {key: "val_iou", title: "Validation IoU", format: percent, tick: wholePercent, most: 1,
    best: greatest},
  {key: "val_accuracy", title: "Validation accuracy", format: percent, tick: wholePercent, most: 1,
    best: greatest},
  {key: "val_f1", title: "Validation F1", format: percent, tick: wholePercent, most: 1,
    best: greatest},
  {key: "val_rmse", title: "Validation RMSE", format: figure, mayBeLog: true, best: least},
];

/* A run that was killed has metrics that are newer than its other facts. */
function withLatest(run) {
  const last = run.metrics[run.metrics.length - 1];
  if (!last || run.epoch >= last.epoch) return run;
  /* The best epoch is known only if none of the newer ones has been thinned away. */
  const newer = run.metrics.filter(record => !(record.epoch <= run.epoch));
  const best = newer.length === last.epoch - (run.epoch || 0) && newer.reduce(
    (best, {epoch, val_loss}) => (known(val_loss) && !(best.loss <= val_loss)
      ? {epoch, loss: val_loss} : best), {epoch: run.best_epoch, loss: lowestLoss(run)});
  const sure = best && (known(lowestLoss(run)) || !(run.best_epoch > 0));
  return {...run, ...last, stopped_by: null, error: null,
    epochs: run.epochs >= last.epoch ? run.epochs : null,
    best_epoch: sure ? best.epoch : 0, best_val_loss: sure ? best.loss : null};
}

/* Release 0.1 has it in the metrics alone. */
const lowestLoss = run =>
  run.best_val_loss ?? run.metrics.find(record => record.epoch === run.best_epoch)?.val_loss;

const keepsBest = recipe => (recipe.save ? recipe.save === "best" : recipe.patience > 0);

/* The epoch that the validation figures are of. With --save best they become the best one's at the
 * end. */
const validatedEpoch = run =>
  (keepsBest(run.recipe ?? {}) && ["epochs", "steps", "time", "target-loss", "patience"]
    .includes(run.stopped_by)
    ? run.best_epoch : run.epoch);

const WARNING = "warning: ";
const warningsOf = run => (run.notes || []).filter(note => note.startsWith(WARNING));
const noteLines = notes => notes?.length > 0 && html("div", {class: "notes"},
  notes.map(note => html("p", {}, note)));

function standing(run) {
  const done = run.epochs ? `${count(run.epoch)} of ${plural(run.epochs, "epoch")}`
    : plural(run.epoch || 0, "epoch");
  return {
    "epochs": plural(run.epoch, "epoch"),
    "steps": `${plural(run.step, "step")} in ${plural(run.epoch, "epoch")}`,
    "time": `${plural(run.step, "step")} in ${plural(run.epoch, "epoch")}, fitted to the time`,
    "target-loss": `reached its target loss after ${done}`,
    "patience": `stopped improving after ${done}`,
    "interrupted": `interrupted after ${done}`,
    "error": `failed after ${done}`,
  }[run.stopped_by] || `${done} so far`;
}

const computer = run => joined([run.device, run.isa, run.precision,
  run.threads && plural(run.threads, "thread"), run.ranks > 1 && plural(run.ranks, "rank")], ", ");

function validationTiles(run) {
  const epoch = validatedEpoch(run);
  const when = `epoch ${count(epoch)}${epoch === run.epoch ? "" : ", which is kept"}`;
  const r2 = run.validation?.epoch === epoch ? run.validation?.r2 : null;
  const lowest = run.best_epoch === epoch ? "the lowest" : known(lowestLoss(run)) &&
    `lowest: ${figure(lowestLoss(run))} in epoch ${count(run.best_epoch)}`;
  return [
    known(run.val_iou) && tile("Validation IoU", percent(run.val_iou),
      joined([when, "the mean of the classes"])),
    known(run.val_f1) && tile("Validation F1", percent(run.val_f1),
      joined([when, "the mean of the labels"])),
    known(run.threshold) && tile("Anomaly threshold", figure(run.threshold),
      joined([when, "99% of the validation errors are within it"])),
    known(run.val_accuracy) && tile(known(run.val_f1) ? "All labels right" : "Validation accuracy",
      percent(run.val_accuracy),
      joined([when, run.data && plural(run.data.validation, "sample")])),
    known(run.val_rmse) && tile("Validation RMSE", figure(run.val_rmse), joined([when,
      known(run.val_baseline_rmse) ? `the last value repeated: ${figure(run.val_baseline_rmse)}`
        : known(r2) && `R² ${r2 > -1000 ? r2.toFixed(3) : r2.toPrecision(3)}`,
      known(run.val_season_rmse) &&
        `the last ${plural(run.season, "row")}: ${figure(run.val_season_rmse)}`])),
    known(run.val_coverage) && tile("Within the band", percent(run.val_coverage), when),
    known(run.val_loss) && tile("Validation loss", figure(run.val_loss), joined([when, lowest])),
  ];
}

function runTiles(run) {
  /* The facts' own training loss may be that of an epoch that is under way. */
  const last = run.metrics[run.metrics.length - 1];
  return [
    validationTiles(run),
    tile("Training loss", figure((last || run).train_loss),
      joined([last ? `epoch ${count(last.epoch)}` : "so far",
        run.recipe && `${run.recipe.loss}, with ${run.recipe.optimizer}`])),
    tile("Training time", duration(run.train_seconds),
      `${count(run.samples_per_second)} samples/s`),
    known(run.loss_scale) &&
      tile("Skipped steps", count(run.skipped_steps), `loss scale ${figure(run.loss_scale)}`),
    known(run.joules) &&
      tile("Energy", joules(run.joules), `${watts(run.joules / run.train_seconds)}, ` +
      `${joules(run.joules / (run.train_seconds * run.samples_per_second))} a sample`),
  ];
}

function profileCard({profile, network}) {
  if (!profile?.length) return null;
  const passes = [...new Set(profile.map(row => row.pass))];
  const total = sum(profile.map(row => row.seconds)), layers = new Map();
  for (const row of profile) {
    if (!layers.has(row.layer))
      layers.set(row.layer, passes.map((_, i) => ({value: 0, colour: colour(i)})));
    layers.get(row.layer)[passes.indexOf(row.pass)].value += row.seconds;
  }
  const kinds = new Map(network.layers.map(layer => [layer.name, layer.kind]));
  return card("Time by layer", "A fused kernel counts under one of its layers",
    bars([...layers].map(([name, parts]) => {
      const seconds = sum(parts.map(part => part.value));
      return {label: joined([name, kinds.get(name)], " "),
        parts: parts.filter(part => part.value > 0),
        text: `${duration(seconds)} · ${(100 * seconds / total).toFixed(1)}%`};
    }), passes.map((name, i) => ({name, colour: colour(i)}))));
}

const powerCard = (note, series) => card("Power", note,
  chart(series, {label: "Power", x: "seconds", zero: true, format: watts,
    tick: value => `${digits(value, 6)} W`}));

const networkCard = ({network}) => network && card("Network",
  `${plural(network.parameters, "parameter")}, for an input of ${network.input}`, table([
    {title: "layer", cell: row => row.name}, {title: "kind", cell: row => row.kind},
    {title: "output", cell: row => row.output},
    {title: "parameters", value: row => row.parameters || NaN, format: count}], network.layers));

const recipeText = recipe => joined([
  `${recipe.optimizer} at ${figure(recipe.learning_rate)}`, `${recipe.schedule} schedule` +
    (recipe.final_learning_rate > 0 ? ` to ${figure(recipe.final_learning_rate)}` : ""),
  recipe.warmup > 0 && `${plural(recipe.warmup, "step")} of warm-up`,
  recipe.betas && recipe.betas !== "0.9,0.999" && `betas ${recipe.betas}`,
  recipe.weight_decay > 0 && `weight decay ${figure(recipe.weight_decay)}` +
    (recipe.decay === "matrices" ? " of matrices" : ""),
  recipe.batch > 0 ? `batch ${recipe.batch}` : "full batch", `seed ${recipe.seed}`], ", ");

const runDetails = run => run.version && details([
  ["command", run.commands?.length > 0 && commandLines(run.commands)],
  ["data", `${run.data.origin}: ${count(run.data.training)} to train on, ` +
    `${count(run.data.validation)} to validate on${run.validated_on_test ? " (its test part)" : ""}`],
  ["recipe", recipeText(run.recipe)],
  ["device", computer(run)],
  ["hardware", run.hardware],
  ["machine", run.machine],
  ["power mode", run.power_mode],
  ["energy", run.energy_source &&
    (known(run.joules) ? run.energy_source : `not measured: ${run.energy_source}`)],
  ["memory", joined([known(run.memory_bytes) && `${bytes(run.memory_bytes)} at its peak`,
    known(run.device_memory_bytes) && `${bytes(run.device_memory_bytes)} on the device`], ", ")],
  ["version", `xarxa ${run.version}`],
  ["written", run.written],
]);

function runPage(run) {
  const losses = chart([{name: "training", colour: colour(0), points: curve(run, "train_loss")},
    {name: "validation", colour: colour(1), points: curve(run, "val_loss")}],
  {...byEpoch, label: "Loss", mayBeLog: true});
  return {
    header: heading(run.name, joined([standing(run), computer(run)]),
      [run.error, ...warningsOf(run)]),
    tiles: runTiles(run),
    cards: [
      card("Loss", null, losses || html("p", {}, "No epoch has a finite loss yet.")),
      qualities.map(quality => card(quality.title, null,
        chart([{name: "validation", colour: colour(1), points: curve(run, quality.key)}],
          {...byEpoch, ...quality, label: quality.title}))),
      card("Generated text", "By the run's model, at a temperature of 0.8",
        run.sample && html("pre", {}, run.sample)),
      validationCards(run),
      qualityCards(run),
      networkCard(run),
      profileCard(run),
      powerCard(joined(["Over the whole run, with validation and saving",
        run.ranks > 1 && "by the first rank's sensors"], ", "),
        [{colour: colour(2), points: run.power || []}]),
      card("Notes", "What was made of the data and the network",
        noteLines(run.notes?.filter(note => !note.startsWith(WARNING)))),
      card("Run", null, runDetails(run)),
    ],
  };
}

function comparisonPage(runs) {
  const series = points =>
    runs.map((run, i) => ({name: run.name, colour: colour(i), points: points(run)}));
  const column = (title, key, format, best) => ({title, value: run => run[key], format, best});
  const summary = table([
    {title: "run", cell: run => [swatch(colour(runs.indexOf(run))), run.name]},
    {title: "device", cell: computer},
    column("epochs", "epoch", count), column("training loss", "train_loss", figure, least),
    {title: "kept epoch", format: count,
      value: run => (validatedEpoch(run) === run.epoch ? NaN : validatedEpoch(run))},
    column("validation loss", "val_loss", figure, least),
    column("accuracy", "val_accuracy", percent, greatest),
    column("F1", "val_f1", percent, greatest),
    column("IoU", "val_iou", percent, greatest),
    column("RMSE", "val_rmse", figure, least),
    column("time", "train_seconds", duration, least), column("energy", "joules", joules, least),
  ], runs);
  const measures = [{key: "train_loss", title: "Training loss", mayBeLog: true},
    {key: "val_loss", title: "Validation loss", mayBeLog: true}, ...qualities];
  return {
    header: heading(`${runs.length} runs compared`,
      joined([...new Set(runs.map(run => run.data?.origin))]),
      [...new Set(runs.flatMap(warningsOf))]),
    cards: [
      card("Results", null, summary, true),
      measures.map(measure =>
        card(measure.title, null, chart(series(run => curve(run, measure.key)),
          {...byEpoch, ...measure, label: measure.title}))),
      qualities.map(quality => card(`${quality.title} over time`, null,
        chart(series(run => curve(run, quality.key, "train_seconds")),
          {...quality, label: quality.title, x: "seconds of training"}))),
      powerCard(null, series(run => run.power || [])),
      runs.map(run => card(run.name, standing(run),
        run.version && [runDetails(run), noteLines(run.notes)])),
    ],
  };
}
