import { Download } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import {
  useDeleteReplay,
  useDownloadReport,
  usePauseReplay,
  useReplay,
  useReplayReport,
  useResumeReplay,
} from "../../api/replays";
import type { Schemas } from "../../api/types";
import { replayPath } from "../../app/paths";
import { count, dayAndTime } from "../../lib/format";
import { Button, ButtonLink } from "../../ui/Button";
import { DeleteButton } from "../../ui/DeleteButton";
import { TextField } from "../../ui/Field";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Actions, Page, Section } from "../../ui/Page";
import { Progress } from "../../ui/Progress";
import { Loaded } from "../../ui/States";
import { Facts } from "../../ui/Text";
import { ReplayReportView } from "./ReplayReportView";

type Status = Schemas["ReplayStatus"];

export function ReplayPage() {
  const id = useParams().id ?? "";
  const status = useReplay(id);
  return <Loaded query={status}>{(found) => <Replay status={found} />}</Loaded>;
}

function Replay({ status }: { status: Status }) {
  const { id, design, progress, overview } = status;
  const running = progress.state === "running";
  // Whoever has seen which arm said what can no longer grade blind.
  const blind =
    design.grader === "human" && Object.values(overview?.arms ?? {}).some((arm) => arm.ungraded);
  const reported = !running && overview !== null && !blind;
  const report = useReplayReport(id, progress.answered, reported);
  const pause = usePauseReplay(id);
  const download = useDownloadReport(id);
  const facts = [
    dayAndTime(status.created_at),
    count(status.cases, "case"),
    `${design.split} split`,
    `${design.grader} grader`,
    `model ${status.model}`,
  ];
  return (
    <Page title="Replay" lead={<Facts items={facts} />}>
      {running && (
        <Section title="Running" aside={progress.tokens > 0 && count(progress.tokens, "token")}>
          <Progress
            label="Incidents remembered"
            done={progress.retained}
            total={progress.to_retain}
          />
          <Progress label="Answers given" done={progress.answered} total={progress.planned} />
          <Button busy={pause.isPending} onClick={() => pause.mutate()}>
            Pause
          </Button>
        </Section>
      )}
      {progress.state === "paused" && <Paused status={status} />}
      {!running && blind && (
        <Notice tone="accent" title="The answers wait to be graded.">
          The report is held back until then, since it shows which arm said what.
        </Notice>
      )}
      {reported && (
        <Loaded query={report}>{(found) => <ReplayReportView run={id} report={found} />}</Loaded>
      )}
      <ErrorNotice error={pause.error ?? download.error} />
      {!running && (
        <Actions>
          <ButtonLink look={blind ? "primary" : "plain"} to={`${replayPath(id)}/grading`}>
            Grade the answers blind
          </ButtonLink>
          {reported && (
            <Button icon={Download} onClick={() => download.mutate()}>
              Download the report
            </Button>
          )}
          <Delete id={id} />
        </Actions>
      )}
    </Page>
  );
}

function Paused({ status }: { status: Status }) {
  const { id, progress } = status;
  const [cap, setCap] = useState("");
  const resume = useResumeReplay(id);
  return (
    <Section title="Paused">
      <Progress label={progress.message} done={progress.answered} total={progress.planned} />
      <div className="flex items-end gap-2">
        <TextField
          label="Pause after this many more tokens"
          type="number"
          min={1}
          placeholder="No cap"
          value={cap}
          onChange={setCap}
        />
        <Button
          look="primary"
          busy={resume.isPending}
          onClick={() => resume.mutate({ max_tokens: Number(cap) || null })}
        >
          Resume
        </Button>
      </div>
      <ErrorNotice error={resume.error} />
    </Section>
  );
}

function Delete({ id }: { id: string }) {
  const navigate = useNavigate();
  const erasing = useDeleteReplay(id, () => navigate("/evidence", { replace: true }));
  return <DeleteButton question="Delete this replay and its answers?" erasing={erasing} />;
}
