// Draws each chart once it is visible, in the colours of the style sheet, and works the menus.
"use strict";

function theme() {
  const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
  const axis = { automargin: true, fixedrange: true, zeroline: false, gridcolor: colour("line"), ticklabelstandoff: 6, title: { standoff: 14 } };
  return {
    layout: {
      paper_bgcolor: colour("paper"),
      plot_bgcolor: colour("paper"),
      font: { color: colour("ink"), family: "system-ui, sans-serif", size: 12 },
      colorway: colour("series").split(" "),
      margin: { l: 10, r: 10, t: 10, b: 10 },
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      xaxis: axis,
      yaxis: axis,
    },
    data: { heatmap: [{ colorscale: [[0, colour("faint")], [1, colour("strong")]] }] },
  };
}

function draw() {
  for (const place of document.querySelectorAll("[data-chart]")) {
    if (!place.offsetParent) continue;
    const { data, layout } = JSON.parse(place.dataset.chart);
    const isNew = !place.on;
    Plotly.react(place, data, { ...layout, template: theme() }, { displayModeBar: false, responsive: true });
    if (isNew && place.dataset.opens) {
      place.on("plotly_click", ({ points }) => {
        const menu = document.getElementById(place.dataset.opens);
        menu.value = points[0].customdata ?? menu.value;
        choose(menu);
        menu.scrollIntoView({ block: "nearest" });
      });
    }
  }
}

function choose(menu) {
  for (const panel of document.querySelectorAll(`[data-menu="${menu.id}"]`)) {
    panel.hidden = panel.dataset.key !== menu.value;
  }
}

for (const menu of document.querySelectorAll("select")) {
  choose(menu);
  menu.addEventListener("change", () => {
    choose(menu);
    draw();
  });
}
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
draw();
