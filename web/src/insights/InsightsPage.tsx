import { Download } from "lucide-react";
import { useLayoutEffect, useRef, type MouseEvent } from "react";
import { useNavigate } from "react-router";
import { useMay } from "../api/access";
import { ForRole } from "../access/ForRole";
import { useServices } from "../api/incidents";
import { useReport, useReportDownload, useSplitFailure } from "../api/insights";
import { useSaveLabel } from "../api/labels";
import { HistoryPage } from "../history/HistoryPage";
import { useDebounced } from "../lib/debounce";
import { useAddressQuery } from "../lib/query";
import { Ask } from "../live/Ask";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Field";
import { ErrorNotice } from "../ui/Notice";
import { Loaded } from "../ui/States";

export function InsightsPage() {
  const { get, set } = useAddressQuery();
  const field = (name: string) => ({
    value: get(name),
    onChange: (value: string) => set({ [name]: value }),
  });
  const scope = {
    service: useDebounced(get("service")) || undefined,
    since: useDebounced(get("since")) || undefined,
    until: useDebounced(get("until")) || undefined,
  };
  const report = useReport(scope);
  const saving = useReportDownload(scope);
  return (
    <HistoryPage>
      <div className="grid grid-cols-2 items-end gap-3 sm:flex sm:flex-wrap">
        <TextField
          label="Service"
          className="col-span-2"
          suggestions={useServices()}
          {...field("service")}
        />
        <TextField label="From" type="date" {...field("since")} />
        <TextField label="To" type="date" {...field("until")} />
        <Button
          icon={Download}
          className="col-span-2"
          busy={saving.isPending}
          onClick={() => saving.mutate()}
        >
          Download the report
        </Button>
      </div>
      <ErrorNotice error={saving.error} />
      <Loaded query={report}>{(html) => <Report html={html} />}</Loaded>
      <ForRole least="responder">
        <Ask />
      </ForRole>
    </HistoryPage>
  );
}

/** The server's report, whose text it has escaped. A shadow root keeps its style to itself. */
function Report({ html }: { html: string }) {
  const host = useRef<HTMLDivElement>(null);
  const navigate = useNavigate();
  const may = useMay("responder");
  const split = useSplitFailure();
  const link = useSaveLabel();

  useLayoutEffect(() => {
    const root = host.current!.shadowRoot ?? host.current!.attachShadow({ mode: "open" });
    const [, style = "", body = ""] =
      /<style>(.*?)<\/style>.*?<main>(.*)<\/main>/s.exec(html) ?? [];
    // The page's security policy allows no style element.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(`${style} .kicker${may ? "" : ", button"} { display: none }`);
    root.adoptedStyleSheets = [sheet];
    root.innerHTML = body;
  }, [html, may]);

  function act(event: MouseEvent) {
    const target = event.nativeEvent.composedPath()[0] as HTMLElement;
    const { later, earlier, split: leaving } = target.dataset;
    // A rejected incident's place is taken by the next, which a double click must not answer.
    if (event.detail > 1) return;
    if (later) link.mutate({ id: later, duplicate_of: earlier });
    if (leaving) split.mutate([leaving]);
    if (target instanceof HTMLAnchorElement && !(event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      void navigate(target.pathname + target.search);
    }
  }
  return (
    <>
      <ErrorNotice error={split.error ?? link.error} title="Not saved." />
      <div ref={host} className="report" onClick={act} />
      {(split.isSuccess || link.isSuccess) && (
        <p role="status" className="sticky bottom-14 rounded-lg bg-good-soft p-3 text-sm text-good">
          Saved. It is listed on the incident's record, and can be undone there.
        </p>
      )}
    </>
  );
}
