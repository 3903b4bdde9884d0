const PAUSE = matchMedia("(prefers-reduced-motion: reduce)").matches ? 0 : 300; // ms between others' moves
let turn = -1;

async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify({ turn, ...body }) });
  const reply = await response.json();
  if (reply.error) throw new Error(reply.error);
  return reply;
}

async function guarded(work) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  try {
    $("error").textContent = "";
    await work();
  } catch (error) {
    $("error").textContent = `${error.message}. If mjjax play is still running, reload the page.`;
  }
  document.body.ariaBusy = "false";
}

const send = (path, body) => guarded(async () => {
  const update = await post(path, body);
  turn = update.turn;
  for (const id of ["choices", "discards", "caption"]) $(id).replaceChildren();
  // After a move, the first frame is the one that is showing already.
  const frames = update.frames.slice(path === "/act" && update.frames.length > 1 ? 1 : 0);
  for (const [number, frame] of frames.entries()) {
    if (number && PAUSE) await new Promise((resume) => setTimeout(resume, PAUSE));
    draw(frame);
  }
  present(update);
});

function present({ choices, offer, result, seat, record, hints }) {
  const play = (choice) => () => send("/act", { action: choice.action });
  const discards = choices.filter((choice) => choice.verb === "Discard");
  for (const choice of choices) {
    const isDiscard = discards.includes(choice);
    const label = isDiscard ? choice.tiles.map(tile) : moveLabel(choice);
    $(isDiscard ? "discards" : "choices").append(element("button", { onclick: play(choice) }, ...label));
  }
  for (const choice of discards) {
    for (const held of document.querySelectorAll(`.hand[data-seat="${seat}"] [href="#t-${choice.tiles[0]}"]`)) {
      held.classList.add("playable");
      held.onclick = play(choice);
    }
  }
  const own = discards.length ? "Your turn: pick a tile to discard." : "Your draw wins.";
  const prompt = offer ? [`${offer.name} offers `, tile(offer.tile)] : [own];
  $("caption").append(...(result ? resultParts(result) : [element("h2", {}, ...prompt)]));
  $("hint").hidden = !hints || Boolean(result);
  $("record").hidden = !record;
}

$("new").onclick = () => send("/new");
$("hint").onclick = () => guarded(async () => {
  $("caption").append(optionsTable((await post("/hint")).options));
  $("hint").hidden = true;
});
send("/state");
