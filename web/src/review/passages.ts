export interface Passage {
  text: string;
  /** A heading, a sentence with its position among the sentences, or what lies between them. */
  role: "heading" | "between" | number;
}

// How the importer marks plans and lessons, for the search to pass over.
const AFTERWARDS = /^(#+ )\(Afterwards\) /gm;

/** A stored write-up as Markdown. A line after a list's item is not part of that item. */
export const asMarkdown = (narrative: string) =>
  narrative.replace(AFTERWARDS, "$1").replace(/^(- .*\n)(?=[^-\s])/gm, "$1\n");

/** The whole write-up in order, cut at its headings and at the sentences that can be picked. */
export function toPassages(narrative: string, sentences: string[]): Passage[] {
  const passages: Passage[] = [];
  function addBetween(text: string) {
    const parts = text.replace(/^```.*\n?/gm, "").split(/\n*^#{1,6} +(?:\(Afterwards\) )?(.*)\n*/m);
    parts.forEach((part, at) => {
      const text = part.replace(/^[-*] /gm, "• ");
      if (text) passages.push({ text, role: at % 2 ? "heading" : "between" });
    });
  }
  let from = 0;
  sentences.forEach((text, role) => {
    const start = narrative.indexOf(text, from);
    if (start < 0) return;
    addBetween(narrative.slice(from, start));
    passages.push({ text, role });
    from = start + text.length;
  });
  addBetween(narrative.slice(from));
  return passages;
}
