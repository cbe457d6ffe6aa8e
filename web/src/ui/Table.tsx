import type { ReactNode } from "react";

interface Props {
  label: string;
  columns: string[];
  /** The first cell of each row is its heading. */
  rows: ReactNode[][];
}

/** A table that scrolls sideways by itself on a narrow screen. */
export function Table({ label, columns, rows }: Props) {
  return (
    <div role="group" aria-label={label} tabIndex={0} className="overflow-x-auto">
      <table className="w-full text-left text-sm whitespace-nowrap tabular-nums">
        <thead>
          <tr className="text-muted">
            {columns.map((column) => (
              <th key={column} scope="col" className="py-1.5 pr-5 font-medium">
                {column}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([heading, ...cells], row) => (
            <tr key={row} className="border-t">
              <th scope="row" className="py-1.5 pr-5 font-normal">
                {heading}
              </th>
              {cells.map((cell, column) => (
                <td key={column} className="py-1.5 pr-5">
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
