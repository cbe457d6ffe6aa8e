import { Eraser } from "lucide-react";
import { useEffect, useEffectEvent, useRef } from "react";
import { Link, useLocation, useNavigate } from "react-router";
import { useMay, useMe } from "../api/access";
import { useAsk, usePrecedents, usePresets } from "../api/diagnoses";
import { useHealth } from "../api/health";
import type { Seen } from "../api/types";
import { NoHistory } from "../app/NoHistory";
import { comparisonPath, diagnosisPath } from "../app/paths";
import { Conditions } from "../app/Status";
import { Precedents } from "../diagnosis/Precedents";
import { OpenButton, OpenIncidents } from "../live/OpenIncidents";
import { fromReport, putAside, toReport, useReport } from "../records/report";
import { ReportFields } from "../records/ReportFields";
import { Button } from "../ui/Button";
import { Form } from "../ui/Form";
import { ErrorNotice } from "../ui/Notice";
import { Columns, Page, Section, StickyActions } from "../ui/Page";
import { Waiting } from "../ui/States";
import { SavedView } from "./SavedPage";

const KINDS = {
  analysis: {
    title: "Triage",
    lead: "Say what you see. Only the title is needed.",
    action: "Diagnose",
    path: diagnosisPath,
  },
  comparison: {
    title: "Compare",
    lead: "One incident and one model, with your history and without it.",
    action: "Compare",
    path: comparisonPath,
  },
};

// On a phone the precedents stand below the form, where nothing would tell that they have come.
function reveal(element: HTMLElement | null) {
  if (element && element.getBoundingClientRect().top > innerHeight / 2) element.scrollIntoView();
}

export function AskPage({ kind }: { kind: keyof typeof KINDS }) {
  const { title, lead, action, path } = KINDS[kind];
  const state: unknown = useLocation().state;
  // Back from an answer leads to its report. Any other way here leads to a new one.
  const report = useReport(state === "asked" ? "asked" : "report");
  const navigate = useNavigate();
  const answer = useAsk(kind);
  const recall = usePrecedents();
  const submitButton = useRef<HTMLButtonElement>(null);
  const roleUnknown = useMe().isPending;
  const mayDiagnose = useMay("responder") || roleUnknown; // a viewer can still search

  function submit() {
    const seen = fromReport(report.value);
    recall.mutate(seen);
    if (!mayDiagnose) return;
    answer.mutate(seen, {
      onSuccess(saved) {
        const { id } = saved;
        putAside(report.value);
        if (!id) return;
        const marked = navigate(".", { replace: true, state: "asked" });
        void Promise.resolve(marked).then(() => navigate(path(id)));
      },
    });
    scrollTo(0, 0);
  }

  // Another page filled in the report. The state is dropped, so that Back does not ask again.
  const atOnce = state === "ask";
  const askNow = useEffectEvent(() => {
    void navigate(".", { replace: true });
    submit();
  });
  useEffect(() => {
    const timer = atOnce ? setTimeout(() => askNow()) : undefined;
    return () => clearTimeout(timer);
  }, [atOnce]);

  // With the disk full an answer cannot be saved, and so has no address of its own.
  if (answer.data && !answer.data.id) return <SavedView saved={answer.data} />;
  if (answer.isPending) {
    return (
      <Page compact title={report.value.title} lead={report.value.service}>
        <Waiting>Working on the diagnosis…</Waiting>
        {recall.data && <Precedents recall={recall.data} wide />}
        <Button onClick={answer.reset}>Back to the report</Button>
      </Page>
    );
  }
  return (
    <Page title={title} lead={lead}>
      {kind === "analysis" && <OpenIncidents />}
      <ErrorNotice error={mayDiagnose ? answer.error : recall.error} title="No answer." />
      <Columns
        side={
          (answer.error || !mayDiagnose) && recall.data ? (
            <div ref={mayDiagnose ? undefined : reveal}>
              <Precedents recall={recall.data} />
            </div>
          ) : (
            <Aside
              onPreset={(seen) => {
                report.update(toReport(seen));
                submitButton.current?.focus({ preventScroll: true });
              }}
            />
          )
        }
      >
        <Form onSubmit={submit} className="card space-y-3 p-4 sm:p-5">
          <ReportFields {...report} />
          <StickyActions inCard>
            <Button
              ref={submitButton}
              type="submit"
              look="primary"
              busy={!mayDiagnose && recall.isPending}
            >
              {mayDiagnose ? action : "Find precedents"}
              <kbd aria-hidden className="max-sm:hidden">
                Ctrl+Enter
              </kbd>
            </Button>
            {kind === "analysis" && (
              <OpenButton seen={fromReport(report.value)} onOpened={report.reset} />
            )}
            {report.dirty && (
              <Button look="quiet" icon={Eraser} className="max-sm:px-1.5" onClick={report.reset}>
                <span className="max-sm:sr-only">Clear</span>
              </Button>
            )}
          </StickyActions>
        </Form>
      </Columns>
    </Page>
  );
}

function Aside({ onPreset }: { onPreset: (seen: Seen) => void }) {
  const presets = usePresets();
  const empty = useHealth().data?.ledger.incidents?.resolved === 0;
  return (
    <>
      {presets.data && presets.data.length > 0 && (
        <Section title="Try a preset">
          {presets.data.map(({ name, label, purpose, incident, recording }) => (
            <div key={name} className="rounded-lg border text-sm">
              <button
                type="button"
                onClick={() => {
                  onPreset(incident);
                  scrollTo(0, 0);
                }}
                className="block w-full rounded-lg p-3 text-left hover:bg-well"
              >
                <span className="block font-medium">{label || name}</span>
                <span className="text-muted">{purpose}</span>
              </button>
              <Link to={comparisonPath(recording)} className="link mx-3 mb-2 inline-block py-1">
                Recorded answers, with memory and without
              </Link>
            </div>
          ))}
        </Section>
      )}
      {empty && <NoHistory />}
      <Conditions />
    </>
  );
}
