// Plotly reads tags and entities in its labels. This makes it show a string as it is.
function asPlotText(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

// Draws a figure from the JSON in the element `ID-figure`. Only a hover template may hold markup.
function drawPlot(id) {
  const { data, layout } = JSON.parse(document.getElementById(`${id}-figure`).textContent, (key, value) =>
    typeof value === "string" && key !== "hovertemplate" ? asPlotText(value) : value,
  );
  // On a phone, the wrapped legend and the margins would leave the data a third of the figure.
  if (matchMedia("(max-width: 640px)").matches) {
    layout.height += 40;
    layout.font.size = 11;
    layout.margin.l = 45;
  }
  Plotly.newPlot(id, data, layout, { displayModeBar: false, responsive: true });
}
