/* A segmentation's validation pictures, with their true and their predicted masks. */

/* Two classes are black and white, as masks usually are. More go round the hues. */
function maskColour(index, classes) {
  if (index === 0 || classes === 2) return index === 0 ? [24, 26, 32] : [244, 244, 244];
  return [0, 2, 4].map(third => Math.round(150 + 100 * Math.cos(2.4 * index - third * Math.PI / 3)));
}

/* A byte is a class, or 255 for a pixel that is left out. */
function masksCard(run, {masks, classes}, when) {
  const shown = ({width, height}, text, colourOf) => {
    const values = atob(text);
    return paint(width, height, {}, pixels => Array.from(values).forEach((value, i) => {
      const index = value.charCodeAt(0);
      pixels.set(index === 255 ? [128, 128, 128, 90] : [...colourOf(index, i), 255], 4 * i);
    }));
  };
  const ofClass = index => maskColour(index, classes.length);
  const row = ({name, picture, size, actual, predicted}) => {
    const truth = atob(actual);
    const judged = (index, i) => index === truth.charCodeAt(i) ? [244, 244, 244] : inkColour(false);
    return [[thumbnailCanvas(picture), sampleName({name})], [shown(size, actual, ofClass), "true"],
      [shown(size, predicted, ofClass), "predicted"], [shown(size, predicted, judged), "mistakes"]]
      .map(([canvas, caption]) => html("figure", {}, canvas, html("div", {}, caption)));
  };
  return card("Masks", `Validation pictures, their true masks and the predicted ones, ${when}`,
    masks.length > 0 && html("div", {},
      html("div", {class: "swatches"}, classes.slice(0, 24).map((_, i) => html("span", {},
        html("i", {style: `background:rgb(${ofClass(i)})`}), outputName(run, i)))),
      html("div", {class: "gallery masks"}, masks.flatMap(row))));
}
