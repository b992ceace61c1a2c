/* How far a run's model can be trusted: its folds, its probabilities, and the columns it uses. */

const area = format(value => value.toFixed(4));
const unitSquare = {diagonal: true, height: 340, format: percent, corners: true};

function curveCards(run) {
  const {roc, calibration, ranked, samples, classes, epoch} = run.validation ?? {};
  if (!roc) return [];
  const source = `${ranked < samples ? `${count(ranked)} of ` : ""}` +
    `${plural(samples, "validation sample")}, after epoch ${count(epoch)}`;
  const event = !classes ? "each target" : classes.length === 2 ? outputName(run, 1)
    : "the likeliest class";
  return [
    card("ROC", `What is found, and what is taken wrongly, as the threshold falls; ${source}`,
      chart(roc.map(({output, auc, points}, i) => ({colour: colour(i), points, plain: true,
        name: `${outputName(run, output)}: AUC ${area(auc)}`})),
      {...unitSquare, label: "ROC", x: "false positive rate", y: "true positive rate"})),
    card("Calibration", `How often the probability of ${event} comes true; ${source}`,
      chart([{colour: colour(0), points: calibration.map(bin => bin.slice(0, 2))}],
        {...unitSquare, label: "Calibration", x: "predicted probability", y: "observed share"})),
  ];
}

const importanceCard = ({importance}) => importance && card("Importance",
  `How much the loss of ${plural(importance.samples, "validation sample")} rises when a column ` +
    `is shuffled${importance.columns.length < importance.count
      ? `; the first of ${count(importance.count)}` : ""}`,
  bars(importance.columns.map(({column, loss_increase, deviation}) => ({label: column,
    parts: [{value: Math.max(loss_increase, 0), colour: colour(0)}],
    text: `${figure(loss_increase)} ± ${known(deviation) ? digits(deviation, 2) : "–"}`}))));

function foldsCard({folds}) {
  if (!folds?.each?.length) return null;
  const column = (title, key, format) => ({title, value: row => row[key], format});
  return card("Cross-validation",
    `${count(folds.each.length)} of ${plural(folds.count, "fold")}, each measured by a model ` +
      "that has not seen it",
    table([{title: "fold", cell: row => String(row.fold)}, column("samples", "samples", count),
      column("loss", "loss", figure), column("accuracy", "accuracy", percent),
      column("F1", "f1", percent), column("IoU", "iou", area),
      column("AUC", "auc", area), column("RMSE", "rmse", figure), column("MAE", "mae", figure),
      column("R²", "r2", area)], [...folds.each.slice(0, 20),
      ...["mean", "deviation"].map(fold => ({...folds[fold], fold, samples: null}))]));
}

const qualityCards = run => [foldsCard(run), curveCards(run), importanceCard(run)];
