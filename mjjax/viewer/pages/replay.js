const MOST_DISAGREEMENTS = 10;
const within = (value, count) => Math.max(0, Math.min(value, count - 1));
let at = { game: -1, step: 0 };

function go(game, step) {
  game = within(game, DATA.games.length);
  const { frames, names = [], error } = DATA.games[game];
  if (game !== at.game) {
    const eyes = $("eyes").value;
    $("eyes").replaceChildren(new Option("All hands open", ""), ...names.map((name, seat) => new Option(`Only ${name}`, seat)));
    $("eyes").value = names.length ? eyes : "";
    $("game").value = game;
    $("step").max = Math.max(frames.length - 1, 0);
    listDisagreements(game);
  }
  at = { game, step: within(step, frames.length) };
  const frame = frames[at.step];
  $("step").value = at.step;
  $("count").textContent = frame ? `${at.step + 1} / ${frames.length}` : "";
  $("error").textContent = error ?? "";
  draw(frame ? frame.layers.map((number) => DATA.layers[number]) : []);
  for (const hand of document.querySelectorAll(".hand")) {
    hand.classList.toggle("closed", !frame.result && !["", hand.dataset.seat].includes($("eyes").value));
  }
  $("caption").replaceChildren(...(frame ? caption(frame, names) : []));
}

function caption(frame, names) {
  if (frame.result) return resultParts(frame.result);
  const open = ["", `${frame.seat}`].includes($("eyes").value);
  const heading = element("h2", { id: "move" }, `${names[frame.seat]}: `, ...moveLabel(frame.move));
  return frame.options && open ? [heading, optionsTable(frame.options, frame.move.action)] : [heading];
}

function listDisagreements(game) {
  if (!DATA.policy) return;
  const { frames, names } = DATA.games[game];
  const judged = frames.map((frame, step) => ({ ...frame, step })).filter((frame) => frame.options);
  const differing = judged.filter((frame) => frame.regret > 0).sort((a, b) => b.regret - a.regret);
  const links = differing.slice(0, MOST_DISAGREEMENTS).map((frame) =>
    element("button", { onclick: () => go(game, frame.step) },
      `${frame.step + 1}. ${names[frame.seat]}: `, ...moveLabel(frame.move), " rather than ",
      ...moveLabel(frame.options[0]), element("small", {}, ` ${(100 * frame.regret).toFixed(0)} points less likely`)));
  const agreed = `${DATA.policy} finds no move likelier than the one made at ${judged.length - differing.length} of ${judged.length} decisions.`;
  $("disagreements").replaceChildren(element("h2", {}, "Largest disagreements"), element("p", {}, agreed), ...links);
}

const KEYS = {
  ArrowLeft: () => go(at.game, at.step - 1),
  ArrowRight: () => go(at.game, at.step + 1),
  Home: () => go(at.game, 0),
  End: () => go(at.game, Infinity),
  ArrowUp: () => at.game > 0 && go(at.game - 1, 0),
  ArrowDown: () => at.game < DATA.games.length - 1 && go(at.game + 1, 0),
};
document.addEventListener("keydown", (event) => {
  if (!KEYS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});
$("back").onclick = KEYS.ArrowLeft;
$("forward").onclick = KEYS.ArrowRight;
$("step").oninput = () => go(at.game, Number($("step").value));
$("game").onchange = () => go(Number($("game").value), 0);
$("eyes").onchange = () => go(at.game, at.step);
$("game").append(...DATA.games.map((game, number) => new Option(`${number + 1}. ${game.title}`, number)));
go(DATA.games.findIndex((game) => game.frames.length), 0);
