import { createBrowserRouter } from "react-router";
import { CasePage } from "../evidence/CasePage";
import { GradingPage } from "../evidence/GradingPage";
import { LabelsPage } from "../evidence/LabelsPage";
import { ReplayPage } from "../evidence/ReplayPage";
import { ReplaysPage } from "../evidence/ReplaysPage";
import { TrialPage, TrialsPage } from "../evidence/Trials";
import { CorrectPage } from "../history/CorrectPage";
import { ImportPage } from "../history/ImportPage";
import { IncidentPage } from "../history/IncidentPage";
import { IncidentsPage } from "../history/IncidentsPage";
import { RecurringPage } from "../history/RecurringPage";
import { ResolvePage } from "../resolve/ResolvePage";
import { AskPage } from "../triage/AskPage";
import { SavedPage } from "../triage/SavedPage";
import { Shell } from "./Shell";
import { Crashed, NotFound } from "./Trouble";

const pages = Object.entries({
  "/": <AskPage key="analysis" kind="analysis" />,
  "/compare": <AskPage key="comparison" kind="comparison" />,
  "/diagnoses/:id": <SavedPage />,
  "/compare/:id": <SavedPage />,
  "/resolve": <ResolvePage />,
  "/history": <IncidentsPage />,
  "/history/incident": <IncidentPage />,
  "/history/correct": <CorrectPage />,
  "/history/recurring": <RecurringPage />,
  "/history/import": <ImportPage />,
  "/evidence": <ReplaysPage />,
  "/evidence/labels": <LabelsPage />,
  "/evidence/replays/:id": <ReplayPage />,
  "/evidence/replays/:id/case": <CasePage />,
  "/evidence/replays/:id/grading": <GradingPage />,
  "/evidence/trials": <TrialsPage />,
  "/evidence/trials/:id": <TrialPage />,
  "*": <NotFound />,
}).map(([path, element]) => ({ path, element, errorElement: <Crashed /> }));

export const router = createBrowserRouter([{ element: <Shell />, children: pages }]);
