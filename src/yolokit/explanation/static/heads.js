// The way in: each head's grid, objectness heat map and anchors.

const ANCHOR_COLORS = ["#4dd2ff", "#7dff9b", "#ffffff"];

function headFigure(head, number) {
  const [columns, rows] = head.grid;
  const perCell = head.mask.length;
  const firstOf = (cell) => head.first + cell * perCell;
  const objectness = (cell) => facts.objectness.slice(firstOf(cell), firstOf(cell + 1));
  const heat = Array.from({ length: columns * rows }, (_, cell) => Math.max(...objectness(cell)));
  const sheet = new Sheet(make("canvas"));
  const caption = make("figcaption");
  let chosen = heat.reduce((best, value, cell) => (value > heat[best] ? cell : best), 0);

  function draw() {
    sheet.start();
    sheet.dim(0.5);
    heat.forEach((value, cell) => {
      const { cellBox } = locate(firstOf(cell));
      sheet.fill(cellBox, `hsl(${10 + 45 * value} 100% 55% / ${0.9 * Math.sqrt(value)})`);
      sheet.outline(cellBox, "#fff3", { width: 0.5 });
    });
    const anchors = objectness(chosen).map((value, slot) => {
      const color = ANCHOR_COLORS[slot % ANCHOR_COLORS.length];
      sheet.outline(locate(firstOf(chosen) + slot).anchorBox, color, { width: 1.5 });
      return `anchor ${head.mask[slot]} (${head.anchors[slot].join("×")}): ${value.toFixed(3)}`;
    });
    const { column, row } = locate(firstOf(chosen));
    caption.textContent = [
      `Head ${number}: ${columns}×${rows} cells × ${perCell} anchors = ` +
        (heat.length * perCell).toLocaleString("en"),
      `Objectness in cell (${column}, ${row}):`,
      ...anchors,
    ].join("\n");
  }

  sheet.canvas.onpointermove = sheet.canvas.onpointerdown = (event) => {
    const [column, row] = sheet.point(event).map((value, axis) => {
      return Math.max(0, Math.min(Math.floor(value / head.stride[axis]), head.grid[axis] - 1));
    });
    if (chosen === row * columns + column) return;
    chosen = row * columns + column;
    draw();
  };
  $("heads").append(make("figure", {}, sheet.canvas, caption));
  return draw;
}

for (const draw of facts.heads.map(headFigure)) {
  draw();
  addEventListener("resize", draw);
}
