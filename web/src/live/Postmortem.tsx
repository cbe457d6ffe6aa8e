import { Download } from "lucide-react";
import { useDocument } from "../api/live";
import { download } from "../lib/download";
import { Button } from "../ui/Button";
import { CopyButton } from "../ui/CopyButton";
import { Actions, Section } from "../ui/Page";
import { Loaded } from "../ui/States";
import { Verbatim } from "../ui/Text";

export function Postmortem({ id, version }: { id: string; version: unknown }) {
  const draft = useDocument(id, "postmortem", version);
  const name = `postmortem-${id.replace(/[^\w-]+/g, "-")}.md`;
  return (
    <Section title="Postmortem draft">
      <p className="text-sm text-muted">
        Fill in what is marked TBD, and keep the id at the top. When you import the file, it
        attaches to this incident.
      </p>
      <Loaded query={draft}>
        {(text) => (
          <>
            <Verbatim label="The draft" text={text} />
            <Actions>
              <Button
                icon={Download}
                onClick={() => download(new Blob([text], { type: "text/markdown" }), name)}
              >
                Download
              </Button>
              <CopyButton label="Copy the draft" text={() => text} />
            </Actions>
          </>
        )}
      </Loaded>
    </Section>
  );
}
