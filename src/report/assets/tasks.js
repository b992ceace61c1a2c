/* What a run shows of several labels for a sample, and of an autoencoder. */

function thumbnailCanvas({width, height, channels, pixels}) {
  const values = atob(pixels);
  return paint(width, height, {}, image => image.forEach((_, i) => {
    image[i] = i % 4 === 3 ? 255 : values.charCodeAt((i >> 2) * channels + (i % 4) % channels);
  }));
}

/* Samples with a figure under `key`: as pictures if they are such, each above any reconstruction. */
function sampleList(samples, key) {
  if (!(samples?.length > 0)) return null;
  if (!samples.every(sample => sample.picture))
    return table([{title: "sample", cell: sampleName},
      {title: key, value: sample => sample[key], format: figure}], samples.slice(0, 10));
  return html("div", {class: "gallery"}, samples.map(sample =>
    html("figure", {title: `${sample.name}\n${key} ${figure(sample[key])}`},
      thumbnailCanvas(sample.picture),
      sample.reconstruction && thumbnailCanvas(sample.reconstruction),
      html("div", {}, figure(sample[key])))));
}

function labelCards(run, {labels, worst, places}, when) {
  if (!labels) return [];
  const few = labels.length <= 30;
  const rows = labels.map((each, i) => ({...each, name: outputName(run, i),
    f1: 2 * each.correct / (each.samples + each.predicted)})).filter(row => few || row.samples > 0);
  if (!few) rows.sort((a, b) => a.f1 - b.f1 || b.samples - a.samples);
  return [
    card("Labels", joined([!few && `The weakest of ${count(labels.length)}`,
      `A sample is taken to have those with a probability above one half, ${when}`], ". "),
    table([{title: "label", cell: row => row.name},
      {title: places ? "steps" : "samples", value: row => row.samples, format: count},
      {title: "precision", value: row => row.correct / row.predicted, format: percent},
      {title: "recall", value: row => row.correct / row.samples, format: percent},
      {title: "F1", value: row => row.f1, format: percent}], rows.slice(0, few ? 30 : 20))),
    card("Worst samples", "Those with the highest loss", sampleList(worst, "loss")),
  ];
}

function errorCards({errors, threshold, worst, examples}, when) {
  if (!errors) return [];
  const points = errors.map(([share, error]) => [100 * share, error]);
  return [
    card("Errors", `The error that each share of the validation samples does not exceed, ${when}`,
      chart([{name: "error", colour: colour(0), points, plain: true},
        {name: "threshold", colour: colour(1), dashed: true,
          points: [[0, threshold], [100, threshold]]}],
      {label: "Errors", x: "% of the samples", mayBeLog: true})),
    card("Reconstructions", "Validation samples, each above what the model makes of it, and its error",
      sampleList(examples, "error")),
    card("Greatest errors", "The validation samples that are least like the rest",
      sampleList(worst, "error")),
  ];
}
