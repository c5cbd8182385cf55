// Plots the demand, stock and orders of the product that is picked in a backtest's report.
(() => {
  const MAX_OPTIONS = 500;
  const [search, choice, chart, source] = ["product-search", "product-choice", "product", "product-data"].map(
    (id) => document.getElementById(id),
  );
  const { dates, titles, demand, policies } = JSON.parse(source.textContent);
  const numbers = (text) => text.split(",").map(Number);

  function draw() {
    if (!choice.value) return;
    const at = Number(choice.value);
    const traces = policies.flatMap(({ name, colour, stock, orders }) => [
      { name: `${asPlotText(name)}, stock`, y: numbers(stock[at]), mode: "lines", line: { color: colour } },
      {
        name: `${asPlotText(name)}, orders`,
        y: numbers(orders[at]).map((units) => units || null),
        mode: "markers",
        marker: { color: colour, symbol: "triangle-up", size: 8 },
      },
    ]);
    const bars = { name: "demand", y: numbers(demand[at]), type: "bar", marker: { color: "#c3c9d4" } };
    const axis = (old, more) => ({ title: old.title, automargin: true, ...more });
    const { xaxis, yaxis } = chart.layout;
    Plotly.react(
      chart,
      [bars, ...traces].map((trace) => ({ ...trace, x: dates })),
      { ...chart.layout, xaxis: axis(xaxis, { type: "date" }), yaxis: axis(yaxis, { rangemode: "tozero" }) },
    );
  }

  function listMatches() {
    const wanted = search.value.trim().toLowerCase();
    const found = [...titles.keys()].filter((at) => titles[at].toLowerCase().includes(wanted));
    const options = found.slice(0, MAX_OPTIONS).map((at) => new Option(titles[at], at));
    if (found.length > MAX_OPTIONS) options.push(new Option("Search to see the rest", ""));
    choice.replaceChildren(...(options.length ? options : [new Option("No product matches", "")]));
    draw();
  }

  search.addEventListener("input", listMatches);
  choice.addEventListener("change", draw);
  listMatches();
})();
