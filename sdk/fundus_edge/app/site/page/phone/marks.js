// The graph's masks as outlines in the upright photograph, which is how a station keeps them.
const MOST_OUTLINES = 200; // of one mark: its longest
const MARGIN = 1 / 512; // of the square, so that a line lies round a small lesion and not on it

export function marksOf({ masks, mask_boxes }, layers, square, sign) {
  const cells = Math.sqrt(masks.length / layers.length);
  const marks = layers.map(({ kind, name, colour }, layer) => {
    const [left, top, width, height] = [...mask_boxes.subarray(4 * layer, 4 * layer + 4)].map(
      (share) => share * square.side,
    );
    const placed = ([x, y, dx, dy]) => [
      Math.round(square.left + left + (x / cells) * width + dx * MARGIN * square.side),
      Math.round(square.top + top + (y / cells) * height + dy * MARGIN * square.side),
    ];
    const loops = trace(masks.subarray(layer * cells ** 2, (layer + 1) * cells ** 2), cells);
    const longest = loops.sort((one, other) => other.length - one.length).slice(0, MOST_OUTLINES);
    return {
      kind,
      name: kind === "evidence" ? sign : name,
      colour,
      outlines: longest.map((loop) => loop.flatMap(placed)),
    };
  });
  return marks.filter(({ name, outlines }) => name && outlines.length);
}

/** Closed lines round the values above 0. A point is x and y in cells, and the direction that leads out. */
function trace(values, cells) {
  const at = (x, y) => (x >= 0 && y >= 0 && x < cells && y < cells ? values[y * cells + x] : null);
  const [loops, passed] = [[], new Uint8Array(values.length)];
  // Each line has the top edge of some cell in it.
  for (let start = 0; start < values.length; start++) {
    if (!(values[start] > 0) || values[start - cells] > 0 || passed[start]) continue;
    let [x, y, dx, dy] = [start % cells, Math.floor(start / cells), 0, -1];
    const loop = [];
    while (!(dy < 0 && passed[y * cells + x])) {
      if (dy < 0) passed[y * cells + x] = 1;
      const [inside, outside] = [at(x, y), at(x + dx, y + dy)];
      const reach = outside === null ? 0.5 : inside / (inside - outside) || 0.5;
      loop.push([x + 0.5 + dx * reach, y + 0.5 + dy * reach, dx, dy]);
      const [ax, ay] = [-dy, dx]; // along the edge
      if (at(x + ax + dx, y + ay + dy) > 0) [x, y, dx, dy] = [x + ax + dx, y + ay + dy, -ax, -ay];
      else if (at(x + ax, y + ay) > 0) [x, y] = [x + ax, y + ay];
      else [dx, dy] = [ax, ay];
    }
    loops.push(loop);
  }
  return loops;
}
