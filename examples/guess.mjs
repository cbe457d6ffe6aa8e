// oncall trial run --task guess:trial --agent-command "node guess.mjs" --out guess-node
import { json } from "node:stream/consumers";

const { brief, history, recalled, seed } = await json(process.stdin);
const notes = [...recalled, ...history];
const opened = notes.find((note) => note.text.endsWith("opens"));
const untried = brief
  .match(/door-\d+/g)
  .filter((door) => !notes.some((note) => note.text.startsWith(door)));

const reply = opened
  ? { action: opened.text.split(" ")[0], reason: "It opened before.", cites: [opened.id] }
  : { action: untried[seed % untried.length] };
console.log(JSON.stringify(reply));
