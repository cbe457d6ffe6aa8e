import { readText } from "../lib/readText";

// The server's limit on logs. Checking here spares the tab from reading a gigabyte.
const MAX_BYTES = 25_000_000;

/** The text of log files, one after another. Rejects with a message for the user. */
export async function readLogs(files: File[]): Promise<string> {
  if (files.reduce((total, file) => total + file.size, 0) > MAX_BYTES) {
    throw new Error("Logs may be up to 25 MB. Attach the part around the incident.");
  }
  const texts = await Promise.all(files.map(readLog));
  return texts.join("\n");
}

async function readLog(file: File): Promise<string> {
  const text = await readText(file);
  // Real logs hold the odd control character, but archives and images are full of them.
  const start = [...text.slice(0, 4000)];
  const controls = start.filter((char) => char < " " && !"\t\n\r\f\x1b".includes(char));
  if (controls.length > start.length / 20) {
    throw new Error(`${file.name} is not text. If it is an archive, unpack it first.`);
  }
  if (!text.trim()) throw new Error(`${file.name} is empty.`);
  return text;
}
