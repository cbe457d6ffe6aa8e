import { Download } from "lucide-react";
import { useState } from "react";
import { useNavigate, useParams } from "react-router";
import { ForRole } from "../../access/ForRole";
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
import { Form } from "../../ui/Form";
import { ErrorNotice, Notice } from "../../ui/Notice";
import { Actions, Page, Section } from "../../ui/Page";
import { Progress } from "../../ui/Progress";
import { Loaded } from "../../ui/States";
import { Facts } from "../../ui/Text";
import { tokenCap } from "../terms";
import { Batch } from "./Batch";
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
  const blind = overview?.grader === "human" && overview.standing === "ungraded";
  const reported = !running && overview !== null && !progress.requests;
  const report = useReplayReport(id, reported);
  const pause = usePauseReplay(id);
  const download = useDownloadReport(id);
  const facts = [
    dayAndTime(status.created_at),
    count(status.cases, "case"),
    `${design.split} split`,
    overview?.standing !== "unlabelled" && `${overview?.grader ?? design.grader} grader`,
    status.model === "none" ? "no model" : `model ${status.model}`,
  ];
  return (
    <Page title={overview?.recorded ? "Recorded replay" : "Replay"} lead={<Facts items={facts} />}>
      {running && (
        <Section title="Running" aside={progress.tokens > 0 && count(progress.tokens, "token")}>
          {progress.to_draft > 0 && (
            <Progress label="Reports drafted" done={progress.drafted} total={progress.to_draft} />
          )}
          <Progress
            label="Incidents remembered"
            done={progress.retained}
            total={progress.to_retain}
          />
          <Progress label="Answers given" done={progress.answered} total={progress.planned} />
          <ForRole least="responder">
            <Button busy={pause.isPending} onClick={() => pause.mutate()}>
              Pause
            </Button>
          </ForRole>
        </Section>
      )}
      {progress.state === "paused" &&
        (progress.requests ? <Batch status={status} /> : <Paused status={status} />)}
      {reported && (
        <Loaded query={report}>
          {(found) => <ReplayReportView run={id} report={found} blind={blind} />}
        </Loaded>
      )}
      <ErrorNotice error={pause.error ?? download.error} />
      {!running && (
        <Actions>
          <ForRole least="responder">
            <ButtonLink to={`${replayPath(id)}/grading`}>Grade or review the answers</ButtonLink>
          </ForRole>
          {reported && !blind && (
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
  const down = ["model", "memory", "error"].includes(progress.reason ?? "");
  return (
    <Section title="Paused">
      <Notice tone={down ? "bad" : "neutral"}>{progress.message}</Notice>
      <Progress label="Answers given" done={progress.answered} total={progress.planned} />
      <ForRole least="responder">
        <Form
          className="flex items-end gap-2"
          busy={resume.isPending}
          onSubmit={() => resume.mutate({ max_tokens: tokenCap(cap) })}
        >
          {!progress.batch && (
            <TextField
              label="Pause after this many more tokens"
              type="number"
              min={1}
              placeholder="No cap"
              value={cap}
              onChange={setCap}
            />
          )}
          <Button type="submit" look="primary" busy={resume.isPending}>
            {down ? "Try again" : "Resume"}
          </Button>
        </Form>
      </ForRole>
      <ErrorNotice error={resume.error} />
    </Section>
  );
}

function Delete({ id }: { id: string }) {
  const navigate = useNavigate();
  const erasing = useDeleteReplay(id, () => navigate("/evidence", { replace: true }));
  return <DeleteButton question="Delete this replay and its answers?" erasing={erasing} />;
}
