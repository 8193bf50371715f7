// The labelled objects: the cells and anchors that the chosen recipe gives the chosen object.

function connectObjects() {
  const sheet = new Sheet($("taught"));
  const entries = [...$("objects").children];
  const buttons = [...document.querySelectorAll("[data-recipe]")];
  let recipe = buttons[0].dataset.recipe;

  function show() {
    for (const button of buttons) button.ariaPressed = String(button.dataset.recipe === recipe);
    for (const part of document.querySelectorAll("[data-lesson]")) {
      part.hidden = part.dataset.lesson !== recipe;
    }
    sheet.start();
    sheet.dim(0.35);
    for (const { inInput, found } of facts.objects) {
      sheet.outline(inInput, found ? "#8fc7ff" : "#ff7070", { width: 1 });
    }
    const object = facts.objects[entries.findIndex((entry) => entry.open)];
    if (!object) return;
    const { positives, ignored } = object.lessons[recipe];
    for (const { cellBox } of ignored.map(locate)) sheet.fill(cellBox, "#ffd84d66");
    for (const { cellBox, anchorBox } of positives.map(locate)) {
      sheet.fill(cellBox, "#4dff8844");
      sheet.outline(anchorBox, "#4dff88", { width: 1.5, dashed: true });
    }
    sheet.outline(object.inInput, "#fff", { width: 2.5 });
  }

  for (const entry of entries) entry.ontoggle = show;
  for (const button of buttons) {
    button.onclick = () => {
      recipe = button.dataset.recipe;
      show();
    };
  }
  sheet.canvas.onclick = (event) => {
    const entry = entries[sheet.smallestAt(event, facts.objects.map((object) => object.inInput))];
    if (!entry) return;
    entry.open = true;
    entry.scrollIntoView({ block: "nearest" });
  };
  addEventListener("resize", show);
  entries[0].open = true;
  show();
}

if (facts.objects.length) connectObjects();
