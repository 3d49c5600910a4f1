// Where the pipeline's boxes and wires go. One trunk leads to a fan of the stages that read events.

const BOX = { width: 228, height: 118 };
const MARGIN = 8;
const TRUNK_LOGS = [null, "requests", "commands log"];

/** Left to right, with the wires that lead back. */
export function across(trunk, fan) {
  const [stepX, stepY] = [BOX.width + 124, BOX.height + 18];
  const height = Math.max(fan.length, 3) * stepY - 18 + 2 * MARGIN;
  const [middle, fanX] = [height / 2, MARGIN + trunk.length * stepX + 50];
  const fanY = (place) => middle + (place - (fan.length - 1) / 2) * stepY;
  const left = (place) => MARGIN + place * stepX;
  const [end, hub] = [left(trunk.length - 1) + BOX.width, left(trunk.length - 1) + BOX.width + 58];
  const [top, bottom] = [middle - BOX.height / 2, middle + BOX.height / 2];
  const [gatewayX, sequencerX] = [left(0) + BOX.width / 2, left(1) + BOX.width / 2];
  const fork = (y) => `M${hub + 40} ${middle}C${fanX - 30} ${middle} ${fanX - 50} ${y} ${fanX} ${y}`;
  return {
    width: fanX + BOX.width + MARGIN,
    height,
    boxes: [
      ...trunk.map((stage, place) => ({ ...BOX, stage, x: left(place), y: top })),
      ...fan.map((stage, place) => ({ ...BOX, stage, x: fanX, y: fanY(place) - BOX.height / 2 })),
    ],
    wires: [
      ...trunk.map((stage, place) => ({ stage, path: `M${left(place) + BOX.width} ${middle}H${Math.min(left(place + 1), hub)}` })),
      ...fan.map((stage, place) => ({ stage, path: fork(fanY(place)) })),
      { stage: trunk[1], path: `M${hub} ${middle}V${bottom + 56}q0 20 -20 20H${gatewayX + 20}q-20 0 -20 -20V${bottom}` },
      { stage: trunk[1], path: `M${hub} ${middle}V${top - 56}q0 -20 -20 -20H${sequencerX + 20}q-20 0 -20 20V${top}` },
    ],
    labels: [
      ...trunk.slice(1).map((_, place) => ({ text: TRUNK_LOGS[place + 1], x: left(place + 1) - 62, y: middle })),
      { text: "events log", x: hub, y: middle },
      { text: "answers and streams", x: (gatewayX + hub) / 2, y: bottom + 76 },
      { text: "balances and books", x: (sequencerX + hub) / 2, y: top - 76 },
    ],
  };
}

/** Top to bottom, for a phone. */
export function down(trunk, fan) {
  const [width, indent, spine] = [332, 56, 28];
  const top = (place) => MARGIN + place * (BOX.height + 56);
  const fanTop = (place) => top(trunk.length) + place * (BOX.height + 14);
  const end = top(trunk.length - 1) + BOX.height;
  const box = (stage, x, y) => ({ stage, x, y, width: width - x - 1, height: BOX.height });
  return {
    width,
    height: fanTop(fan.length),
    boxes: [...trunk.map((stage, place) => box(stage, 1, top(place))), ...fan.map((stage, place) => box(stage, indent, fanTop(place)))],
    wires: [
      ...trunk.slice(0, -1).map((stage, place) => ({ stage, path: `M${spine} ${top(place) + BOX.height}V${top(place + 1)}` })),
      { stage: trunk.at(-1), path: `M${spine} ${end}V${fanTop(fan.length - 1) + 43}` },
      ...fan.map((stage, place) => ({ stage, path: `M${spine} ${fanTop(place) + 43}q0 16 16 16H${indent}` })),
    ],
    labels: [...TRUNK_LOGS.slice(1), "events log"].map((text, place) => ({ text, x: 100, y: top(place + 1) - 28 })),
  };
}
