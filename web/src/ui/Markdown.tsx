import ReactMarkdown, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";
import { webAddress } from "../lib/format";
import { OutsideLink, Scroller } from "./Text";

// The text stands inside a section of the page, so its own headings all rank below that one's.
const Heading: Components["h1"] = ({ children }) => (
  <h3 className="pt-2 font-semibold">{children}</h3>
);
const Subheading: Components["h1"] = ({ children }) => (
  <h3 className="pt-1 font-medium text-muted">{children}</h3>
);

const COMPONENTS: Components = {
  ...{ h1: Heading, h2: Heading, h3: Subheading, h4: Subheading, h5: Subheading, h6: Subheading },
  a({ href, children }) {
    const address = webAddress(href);
    return address ? <OutsideLink href={address}>{children}</OutsideLink> : children;
  },
  img: ({ alt }) => alt, // fetching it would tell another host who is reading
  input: ({ checked }) => (checked ? "☑" : "☐"),
  p: ({ children }) => <p className="whitespace-pre-line">{children}</p>,
  pre: ({ children }) => <Scroller label="Code">{children}</Scroller>,
  ul: ({ children }) => <ul className="list-disc space-y-1 pl-5">{children}</ul>,
  ol: ({ children, start }) => (
    <ol start={start} className="list-decimal space-y-1 pl-5">
      {children}
    </ol>
  ),
  blockquote: ({ children }) => <blockquote className="border-l-2 pl-3">{children}</blockquote>,
  th: ({ children }) => <th className="border-b py-1 pr-3 text-left">{children}</th>,
  td: ({ children }) => <td className="border-b py-1 pr-3 align-top">{children}</td>,
};

/** Someone's Markdown, formatted. HTML in it is shown as text, and nothing in it is fetched. */
export default function Markdown({ text }: { text: string }) {
  return (
    <div className="space-y-2 text-sm leading-relaxed">
      <ReactMarkdown remarkPlugins={[[remarkGfm, { singleTilde: false }]]} components={COMPONENTS}>
        {text}
      </ReactMarkdown>
    </div>
  );
}
