import type { Flag, Precedent, Recommendation, Seen } from "../api/types";
import { incidentPath } from "../app/paths";
import { day } from "../lib/format";
import { bare, bareFix, placeFlags } from "./placement";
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

const warnings = (flags: Flag[] = []) =>
  flags.map((flag) => ` **Warning:** ${plain(flag.message)}`).join("");

const section = (title: string, lines: string[]) =>
  lines.length ? [`### ${title}`, lines.join("\n")] : [];

interface Summary {
  seen: Seen;
  answer: Recommendation;
  precedents: Precedent[];
  done: number[];
  path: string;
}

/** A diagnosis for a ticket or an incident channel. Warnings travel with their advice. */
export function toMarkdown({ seen, answer, precedents, done, path }: Summary): string {
  const flags = placeFlags(answer);
  const facts = [
    seen.service,
    CONFIDENCES[answer.confidence].label,
    ANSWERED_BY[answer.answered_by],
  ];
  const avoid = answer.avoid.map((remedy) => {
    const where = remedy.today ? "" : ` ${plain(remedy.incident_id)}, ${day(remedy.occurred_at)}`;
    const doubt = remedy.possible_match ? ", a possible match" : "";
    return `- ${plain(remedy.action)} (${howItWent(remedy)}${where}${doubt})`;
  });
  const leads = answer.leads.flatMap(({ incident_id, title, cause, fix, check, against }) => [
    `- [${plain(`${incident_id}: ${title}`)}](${address(incidentPath(incident_id))})`,
    ...Object.entries({ "Cause then": cause, "Fix then": fix, "To tell": check, Against: against })
      .filter(([, text]) => text)
      .map(([label, text]) => `  - ${label}: ${plain(text ?? "")}`),
  ]);
  const steps = answer.runbook.map(
    (step, index) =>
      `- [${done.includes(index) ? "x" : " "}] ${plain(bare(step, flags.steps[index]))}${warnings(flags.steps[index])}`,
  );
  const citations = answer.citations.map((id) => {
    const precedent = precedents.find((candidate) => candidate.id === id);
    const name = precedent ? `${id}: ${precedent.title}` : id;
    return `- [${plain(name)}](${address(incidentPath(id))})`;
  });
  const causeFlags = [...flags.cause, ...flags.confidence, ...flags.rest];
  const blocks = [
    `## ${plain(seen.title)}`,
    plain(facts.filter(Boolean).join(" · ")),
    ...section("Suggested fix", [plain(bareFix(answer)) + warnings(flags.fix)]),
    ...section("Avoid", avoid),
    ...section("Likely cause", [plain(answer.likely_root_cause) + warnings(causeFlags)]),
    ...section("Steps", steps),
    ...section("Cites", citations),
    ...section("Leads: possibly the same failure", leads),
    `[Full diagnosis](${address(path)})`,
  ];
  return `${blocks.join("\n\n")}\n`;
}
