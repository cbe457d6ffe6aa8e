import type { ReactNode } from "react";
import { Page } from "../ui/Page";
import { Tabs } from "../ui/Tabs";

const PAGES = {
  "/history": "Incidents",
  "/history/insights": "Insights",
  "/history/action-items": "Action items",
  "/history/runbooks": "Runbooks",
  "/history/import": "Import",
  "/history/connectors": "Connectors",
  "/history/review": "Review",
  "/history/export": "Export",
};

export function HistoryPage({ children }: { children: ReactNode }) {
  return (
    <Page title="History" lead="Resolved incidents are the memory. Open and retired ones are not.">
      <Tabs label="History" pages={PAGES} />
      {children}
    </Page>
  );
}
