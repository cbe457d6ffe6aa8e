import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** The query parameters of a route. */
export type Query<
  Path extends keyof paths,
  Method extends "get" | "post" = "get",
> = paths[Path][Method] extends { parameters: { query?: infer Given } }
  ? NonNullable<Given>
  : never;

/** The JSON body of a route. */
export type Body<
  Path extends keyof paths,
  Method extends "post" | "patch" = "post",
> = paths[Path][Method] extends { requestBody: { content: { "application/json": infer Sent } } }
  ? Sent
  : never;

export type Analysis = Schemas["SavedAnalysis"];
export type Avoid = Schemas["Avoid"];
export type Cause = Pick<
  Schemas["Lead"],
  "cause" | "check" | "fix" | "against" | "citations" | "avoid"
>;
export type Comparison = Schemas["SavedComparison"];
export type Exchange = Schemas["Exchange"];
export type Failure = Schemas["Failure"];
export type Flag = Schemas["Flag"];
export type Incident = Schemas["Incident"];
export type Precedent = Schemas["Precedent"];
export type Recall = Schemas["Recall"];
export type Recommendation = Schemas["Recommendation"];
export type Remedy = Schemas["Remedy-Output"];
export type ReplayReport = Schemas["ReplayReport"];
export type Seen = Schemas["Observation-Output"];
export type SentSeen = Schemas["Observation-Input"];

export type Confidence = Recommendation["confidence"];
export type Grade = Precedent["grade"];
export type Outcome = Remedy["outcome"];
