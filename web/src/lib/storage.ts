type Area = "sessionStorage" | "localStorage";

// Browsers throw when storage is full or switched off. Neither may break a page.

export function load<T>(key: string, area: Area = "sessionStorage"): T | undefined {
  try {
    const text = window[area].getItem(`oncall.${key}`);
    return text === null ? undefined : (JSON.parse(text) as T);
  } catch {
    return undefined;
  }
}

/** Stores a value, or removes it if undefined. Returns whether that worked. */
export function save(key: string, value: unknown, area: Area = "sessionStorage"): boolean {
  try {
    // Removed first, so that a value that does not fit leaves no stale one behind.
    window[area].removeItem(`oncall.${key}`);
    if (value !== undefined) window[area].setItem(`oncall.${key}`, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}
