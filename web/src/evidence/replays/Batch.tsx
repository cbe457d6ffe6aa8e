import { Download, Upload } from "lucide-react";
import { ForRole } from "../../access/ForRole";
import { useDownloadRequests, useSendReplies } from "../../api/replays";
import type { Schemas } from "../../api/types";
import { count } from "../../lib/format";
import { Button } from "../../ui/Button";
import { FileButton } from "../../ui/Files";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Actions, Section } from "../../ui/Page";

/** One round of a batch replay: the requests to download, and where their replies go. */
export function Batch({ status: { id, progress } }: { status: Schemas["ReplayStatus"] }) {
  const download = useDownloadRequests(id);
  const send = useSendReplies(id);
  return (
    <Section title="Waiting for the model's replies">
      <Notice tone={progress.reason === "batch" ? "neutral" : "bad"}>{progress.message}</Notice>
      <p className="text-sm">
        Give the requests to your provider's batch API, then add the files that come back. There are
        up to three rounds: drafts, answers and the judge.
      </p>
      <Actions>
        <Button small icon={Download} busy={download.isPending} onClick={() => download.mutate()}>
          Download {count(progress.requests, "request")}
        </Button>
        <ForRole least="responder">
          <FileButton icon={Upload} onFiles={(files) => send.mutate(files)}>
            Add the replies
          </FileButton>
        </ForRole>
      </Actions>
      <ErrorNotice error={download.error ?? send.error} />
    </Section>
  );
}
