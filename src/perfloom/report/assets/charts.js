// Draws each chart from the JSON beside it, in the page's theme, and saves it.

const DARK = matchMedia("(prefers-color-scheme: dark)");
// For the colours of charts.py that are lost on a dark page.
const LIGHTER = { "#0072B2": "#56B4E9", "#56B4E9": "#8F8FFF", "#D55E00": "#FF8A3D", "#000000": "#FFFFFF" };
const HEIGHT = 340;

function figureOf(holder, dark) {
  const [ink, gridcolor, paper] = dark ? ["#e3e7ed", "#2c333d", "#14181e"] : ["#1c2430", "#e8ebef", "#fff"];
  const lighter = (colour) => (Array.isArray(colour) ? colour.map(lighter) : (LIGHTER[colour] ?? colour));
  const themed = (key, value) => (dark && key === "color" ? lighter(value) : value);
  const { data, layout } = contentOf(holder, themed);
  const axis = {
    automargin: true, gridcolor, zeroline: false, exponentformat: "SI", minexponent: 4,
    separatethousands: true,
    ticklabelstandoff: 4, title: { standoff: 8 },
  };
  const shared = {
    font: { family: "system-ui, sans-serif", size: 12, color: ink },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    margin: { t: 16, r: 20, b: 44, l: 52 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    xaxis: axis,
    yaxis: axis,
  };
  // On a touch screen, a drag must scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  return { data, layout: { height: HEIGHT, ...layout, dragmode, template: { layout: shared } } };
}

// Always on white, and with its title, so that it can stand in a document.
async function saveChart(holder) {
  const { data, layout } = figureOf(holder, false);
  // plotly.js reads tags in a title.
  const text = holder.querySelector("h3").textContent.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const title = { text, font: { size: 14 }, x: 0.01, y: 0.98, yref: "container", automargin: true };
  const size = { width: Math.max(700, layout.meta?.leastWidth ?? 0), height: layout.height + 40 };
  const figure = { data, layout: { ...layout, title } };
  const svg = await Plotly.toImage(figure, { format: "svg", imageDataOnly: true, ...size });
  save(holder, "svg", "image/svg+xml", svg);
}

async function drawCharts() {
  delete document.body.dataset.drawn;
  const config = { responsive: true, displayModeBar: false };
  for (const holder of document.querySelectorAll("figure")) {
    const { data, layout } = figureOf(holder, DARK.matches);
    // A chart that cannot be drawn must not cost the page its others.
    const draw = async () => Plotly.newPlot(holder.querySelector(".chart"), data, layout, config);
    await draw().catch(reportError);
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = DARK.matches ? "dark" : "light";
}

// Each takes its room at once, so that a link into the page keeps its place.
for (const holder of document.querySelectorAll("figure")) {
  const { height = HEIGHT, meta } = contentOf(holder).layout;
  Object.assign(holder.querySelector(".chart").style, {
    height: `${height}px`,
    minWidth: `${meta?.leastWidth ?? 0}px`,
  });
  tellIfWide(holder.querySelector(".frame"));
  addButton(holder.querySelector("figcaption"), "Save SVG", () => saveChart(holder));
}
let drawing = drawCharts();
DARK.onchange = () => (drawing = drawing.then(drawCharts));
