import { Link } from "react-router";
import type { Analysis } from "../api/types";
import { count, webAddress } from "../lib/format";
import { Notice } from "../ui/Notice";
import { Section } from "../ui/Page";
import { Facts, OutsideLink, Prose, Scroller } from "../ui/Text";

export const runbookPath = (id: string) => `/history/runbooks?${new URLSearchParams({ id })}`;

const FENCED = /^( *)(?:```|~~~).*\n([\s\S]*?)\n *(?:```|~~~)+ *$/m;

/** A step as it was written. It is not read as Markdown, which would swallow a `<pod>`. */
function Step({ text }: { text: string }) {
  const fence = FENCED.exec(text);
  if (!fence) return text.trim() && <Prose>{text.trim()}</Prose>;
  const [whole, indent = "", code = ""] = fence;
  return (
    <>
      <Step text={text.slice(0, fence.index)} />
      <Scroller label="Command">{code.replace(new RegExp(`^${indent}`, "gm"), "")}</Scroller>
      <Step text={text.slice(fence.index + whole.length)} />
    </>
  );
}

export function Steps({ steps }: { steps: string[] }) {
  return steps.map((step, index) => (
    <div key={index} className="space-y-1.5">
      <Step text={step} />
    </div>
  ));
}

/** The team's own runbooks for this report, beside a diagnosis. */
export function MatchingRunbooks({ runbooks }: Pick<Analysis, "runbooks">) {
  return runbooks.map(({ id, title, source_url, steps, more_steps, warnings }) => {
    const original = webAddress(source_url);
    const links = [
      <Link to={runbookPath(id)} className="link">
        {more_steps ? count(more_steps, "more step") : "Whole runbook"}
      </Link>,
      original && <OutsideLink href={original}>Original</OutsideLink>,
    ];
    return (
      <Section key={id} title={`Your runbook: ${title}`} aside={<Facts items={links} />}>
        {warnings.map((warning) => (
          <Notice key={warning} tone="bad">
            {warning}
          </Notice>
        ))}
        <Steps steps={steps} />
      </Section>
    );
  });
}
