import { createBrowserRouter } from "react-router";
import { PageForRole } from "../access/ForRole";
import { PAGE_ROLES } from "../access/pages";
import { SignedOutPage } from "../access/SignedOutPage";
import { TokensPage } from "../access/TokensPage";
import { LabelsPage } from "../evidence/labels/LabelsPage";
import { CasePage } from "../evidence/replays/CasePage";
import { GradingPage } from "../evidence/replays/GradingPage";
import { ReplayPage } from "../evidence/replays/ReplayPage";
import { ReplaysPage } from "../evidence/replays/ReplaysPage";
import { TrialPage, TrialsPage } from "../evidence/trials/Trials";
import { CorrectPage } from "../history/CorrectPage";
import { IncidentPage } from "../history/IncidentPage";
import { IncidentsPage } from "../history/IncidentsPage";
import { ExportPage } from "../importing/ExportPage";
import { ImportPage } from "../importing/ImportPage";
import { LivePage } from "../live/LivePage";
import { ActionItemsPage } from "../insights/ActionItems";
import { InsightsPage } from "../insights/InsightsPage";
import { ResolvePage } from "../resolve/ResolvePage";
import { ConnectorsPage } from "../connectors/ConnectorsPage";
import { RunbooksPage } from "../runbooks/RunbooksPage";
import { ReviewPage } from "../review/ReviewPage";
import { AskPage } from "../triage/AskPage";
import { SavedPage } from "../triage/SavedPage";
import { Shell } from "./Shell";
import { Crashed, NotFound } from "./Trouble";

const pages = Object.entries({
  "/": <AskPage key="analysis" kind="analysis" />,
  "/compare": <AskPage key="comparison" kind="comparison" />,
  "/diagnoses/:id": <SavedPage />,
  "/compare/:id": <SavedPage />,
  "/incident": <LivePage />,
  "/resolve": <ResolvePage />,
  "/history": <IncidentsPage />,
  "/history/incident": <IncidentPage />,
  "/history/correct": <CorrectPage />,
  "/history/insights": <InsightsPage />,
  "/history/action-items": <ActionItemsPage />,
  "/history/runbooks": <RunbooksPage />,
  "/history/connectors": <ConnectorsPage />,
  "/history/export": <ExportPage />,
  "/history/import": <ImportPage />,
  "/history/review": <ReviewPage />,
  "/evidence": <ReplaysPage />,
  "/evidence/labels": <LabelsPage />,
  "/evidence/replays/:id": <ReplayPage />,
  "/evidence/replays/:id/case": <CasePage />,
  "/evidence/replays/:id/grading": <GradingPage />,
  "/evidence/trials": <TrialsPage />,
  "/evidence/trials/:id": <TrialPage />,
  "/tokens": <TokensPage />,
  "/signed-out": <SignedOutPage />,
  "*": <NotFound />,
}).map(([path, element]) => {
  const least = PAGE_ROLES[path];
  return {
    path,
    element: least ? <PageForRole least={least}>{element}</PageForRole> : element,
    errorElement: <Crashed />,
  };
});

export const router = createBrowserRouter([{ element: <Shell />, children: pages }]);
