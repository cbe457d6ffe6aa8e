import type { Analysis } from "../api/types";
import { dayAndTime, webAddress } from "../lib/format";
import { Section } from "../ui/Page";
import { Bullets, Facts, OutsideLink } from "../ui/Text";

export function RecentChanges({ changes }: Pick<Analysis, "changes">) {
  if (!changes.length) return null;
  return (
    <Section title="Changed shortly before" aside="Facts, not yet the cause">
      <Bullets
        items={changes.map(({ summary, at, url }) => {
          const address = webAddress(url);
          const name = address ? <OutsideLink href={address}>{summary}</OutsideLink> : summary;
          return <Facts items={[name, dayAndTime(at)]} />;
        })}
      />
    </Section>
  );
}
