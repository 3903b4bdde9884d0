const $ = (id) => document.getElementById(id);

// Strings become text nodes, so nothing from a log is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tile(face) {
  const holder = element("span", { title: NAMES[face] });
  holder.innerHTML = `<svg class="tile" viewBox="0 0 36 48" role="img" aria-label="${NAMES[face]}"><use href="#t-${face}"/></svg>`;
  return holder;
}

// The layers were drawn, and their text escaped, in Python.
function draw(layers) {
  $("board").innerHTML = layers.join("");
}

const moveLabel = (move) => [`${move.verb} `, ...move.tiles.map(tile)];
const row = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, ...[cell].flat())));

function optionsTable(options, made) {
  const rows = options.map((option) => {
    const measured = "steps" in option;
    const line = row("td", [
      moveLabel(option),
      `${(100 * option.p).toFixed(1)}%`,
      measured ? [option.steps ? `${option.steps} ` : "ready ", element("small", {}, option.route)] : "",
      measured ? [...option.improving.map(tile), ` ${option.copies}`] : "",
    ]);
    line.style.setProperty("--share", `${100 * option.p}%`);
    line.classList.toggle("made", option.action === made);
    return line;
  });
  const head = row("th", ["Move", "Policy", "From ready", "Improving tiles, unseen"]);
  return element("table", { className: "options" }, head, ...rows);
}

function resultParts(result) {
  const sums = (id, lines) => element("table", { id, className: "sums" }, ...lines.map((line) => row("td", line)));
  return [element("h2", { id: "headline" }, result.headline), sums("fans", result.fans), sums("scores", result.scores)];
}
