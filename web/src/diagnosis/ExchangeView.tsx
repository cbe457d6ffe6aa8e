import type { Exchange } from "../api/types";
import { number, seconds } from "../lib/format";
import { Part } from "../ui/Page";
import { Verbatim } from "../ui/Text";

export const wholePrompt = ({ prompt }: Pick<Exchange, "prompt">) =>
  `${prompt.instructions}\n\n${prompt.text}\n`;

export const cost = ({ usage, seconds: time }: Pick<Exchange, "usage" | "seconds">) =>
  `${number(usage.input_tokens)} tokens in, ${number(usage.output_tokens)} out, ${seconds(time)}`;

/** What a model was asked and what it said, unedited. */
export function ExchangeView({ exchange }: { exchange: Pick<Exchange, "prompt" | "raw_reply"> }) {
  return (
    <>
      <Part title="Prompt">
        <Verbatim label="Prompt" text={wholePrompt(exchange)} />
      </Part>
      <Part title="Raw reply">
        <Verbatim label="Raw reply" text={exchange.raw_reply || "(empty)"} />
      </Part>
    </>
  );
}
