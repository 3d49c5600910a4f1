// Hooks for what takes time and may fail.

import { useEffect, useMemo, useState } from "./preact.js";

const RETRY_MS = 2000;

/**
 * Runs `load` now and when `inputs` change, and gives `{data, error, reload}` for `Loaded`.
 * It runs again every `everyMs` if that is given, and by itself while the exchange is away.
 */
export function useLoad(load, inputs = [], { everyMs } = {}) {
  const subject = useMemo(() => ({}), inputs);
  const [result, setResult] = useState({});
  const [round, setRound] = useState(0);
  const reload = () => setRound((count) => count + 1);
  useEffect(() => {
    let [isWanted, timer] = [true, 0];
    const settle = (outcome) => {
      if (!isWanted) return;
      setResult((last) => ({ data: last.subject === subject ? last.data : undefined, ...outcome, subject }));
      const waitMs = outcome.error?.isPassing ? RETRY_MS : everyMs;
      if (waitMs) timer = setTimeout(reload, waitMs);
    };
    Promise.resolve().then(load).then((data) => settle({ data }), (error) => settle({ error }));
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [subject, round]);
  const { data, error } = result.subject === subject ? result : {};
  return { data, error, reload };
}

/** For something that the user starts. Gives `{run, busy, error}`; `run` never throws. */
export function useAction(action) {
  const [state, setState] = useState({ busy: false });
  async function run(...values) {
    setState({ busy: true });
    try {
      await action(...values);
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error });
    }
  }
  return { ...state, run };
}
