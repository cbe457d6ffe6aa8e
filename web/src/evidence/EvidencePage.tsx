import type { ReactNode } from "react";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";

const PAGES = {
  "/evidence": "Replays",
  "/evidence/labels": "Labelling",
  "/evidence/trials": "Trials",
};

export function EvidencePage({ children }: { children: ReactNode }) {
  return (
    <Page title="Evidence" lead="Whether memory helps, measured. The answer can be no.">
      <Tabs label="Evidence" pages={PAGES} />
      {children}
    </Page>
  );
}
