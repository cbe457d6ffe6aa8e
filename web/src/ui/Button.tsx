import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";
import { Link } from "react-router";

const LOOKS = {
  primary: "border-accent bg-accent text-on-accent hover:opacity-90",
  plain: "bg-card hover:bg-well",
  quiet: "border-transparent text-muted hover:bg-well hover:text-ink",
  danger: "border-bad/40 bg-card text-bad hover:bg-bad-soft",
};

interface Looks {
  look?: keyof typeof LOOKS;
  icon?: LucideIcon;
  small?: boolean;
}

export function buttonClass({ look = "plain", small }: Looks, more = "") {
  const size = small ? "min-h-8 px-2.5" : "min-h-10 px-3.5";
  return `inline-flex shrink-0 items-center justify-center gap-2 rounded-lg border text-sm font-medium whitespace-nowrap disabled:opacity-50 ${size} ${LOOKS[look]} ${more}`;
}

type ButtonProps = Looks & ComponentProps<"button"> & { busy?: boolean };

/** A busy button ignores presses but is not disabled, so that it keeps the keyboard's focus. */
export function Button({ look, icon, small, busy, className, children, ...rest }: ButtonProps) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      aria-busy={busy}
      className={buttonClass({ look, small }, className)}
      {...rest}
      onClick={busy ? (event) => event.preventDefault() : rest.onClick}
    >
      {Icon && <Icon aria-hidden className={`size-4 ${busy ? "motion-safe:animate-spin" : ""}`} />}
      {children}
    </button>
  );
}

type LinkProps = Looks & ComponentProps<typeof Link>;

export function ButtonLink({ look, icon: Icon, small, className, children, ...rest }: LinkProps) {
  return (
    <Link className={buttonClass({ look, small }, className)} {...rest}>
      {Icon && <Icon aria-hidden className="size-4" />}
      {children}
    </Link>
  );
}
