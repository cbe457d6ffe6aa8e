import type { Avoid, Precedent, Recommendation, Seen } from "../api/types";
import { incidentPath } from "../app/paths";
import { day } from "../lib/format";
import { causesOf, cautionsOf, hasFirstCause, splitWarning } from "./causes";
import { ANSWERED_BY, CONFIDENCES, howItWent } from "./terms";

/** Text on one line that Markdown shows as it is: no markup, link, image, HTML or mention. */
function plain(text: string): string {
  return (
    text
      .replace(/\s+/g, " ")
      .trim()
      // An underscore inside a word is no markup, and names such as max_connections are common.
      .replace(/[\\`*[\]<>|~&$]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu, "\\$&")
      .replace(/^[#+=-]/, "\\$&")
      .replace(/^(\d+)([.)])/, "$1\\$2")
      // Chat tools and trackers notify on @name even when it is escaped, but not in code.
      .replace(/(?<=^|[\s(])@\w[\w/-]*/g, "`$&`")
  );
}

const address = (path: string) => `<${new URL(path, location.href).href}>`;

function advice(text: string): string {
  const { bare, warning } = splitWarning(text);
  return plain(bare) + (warning ? ` **Warning:** ${plain(warning)}` : "");
}

function avoided(remedy: Avoid): string {
  const where = remedy.today ? "" : ` ${plain(remedy.incident_id)}, ${day(remedy.occurred_at)}`;
  const doubt = remedy.possible_match ? ", a possible match" : "";
  return `- Avoid: ${plain(remedy.action)} (${howItWent(remedy)}${where}${doubt})`;
}

interface Summary {
  seen: Seen;
  answer: Recommendation;
  precedents: Precedent[];
  done: number[];
  path: string;
}

/** A diagnosis for a ticket or an incident channel. Warnings travel with their advice. */
export function toMarkdown({ seen, answer, precedents, done, path }: Summary): string {
  const facts = [
    seen.service,
    CONFIDENCES[answer.confidence].label,
    ANSWERED_BY[answer.answered_by],
  ];
  const source = (id: string) => {
    const title = precedents.find((precedent) => precedent.id === id)?.title;
    return `- From: [${plain(title ? `${id}: ${title}` : id)}](${address(incidentPath(id))})`;
  };
  const steps = answer.runbook.map(
    (step, index) => `- [${done.includes(index) ? "x" : " "}] ${advice(step)}`,
  );
  const causes = causesOf(answer).flatMap((one, index) => [
    `### ${index + 1}. ${plain(one.cause ?? "")}`,
    [
      ...(one.check ? [`- Check: ${plain(one.check)}`] : []),
      ...(one.fix ? [`- Fix: ${advice(one.fix)}`] : []),
      ...(index === 0 && hasFirstCause(answer) ? steps : []),
      ...(one.against ? [`- But: ${plain(one.against)}`] : []),
      ...one.citations.map(source),
      ...one.avoid.map(avoided),
      ...cautionsOf(answer, index).map(({ message }) => `- **Caution:** ${plain(message)}`),
    ].join("\n"),
  ]);
  const opening = [plain(answer.likely_root_cause), answer.avoid.map(avoided).join("\n")];
  const blocks = [
    `## ${plain(seen.title)}`,
    plain(facts.filter(Boolean).join(" · ")),
    ...(hasFirstCause(answer) ? [] : opening),
    ...causes,
    `[Full diagnosis](${address(path)})`,
  ];
  return `${blocks.filter(Boolean).join("\n\n")}\n`;
}
