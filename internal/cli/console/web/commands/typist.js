// Passes input to a command in order, and once, also across a restart of the daemon.

import { call, Unanswered } from '../lib/api.js';
import { complain } from '../lib/feedback.js';
import { pause } from '../lib/poll.js';

const callBytes = 16 << 10;
const maxQueuedBytes = 1 << 20;
const retryMs = 250;
// Past this, the program may be at another prompt than the one that the keys were meant for.
const patienceMs = 10_000;

// Returns a function that types bytes. What it has been given is still sent after signal ends, but not tried again.
export function typist(id, signal) {
  let queue = [];
  let isSending = false;

  async function deliver(bytes) {
    const input = { sessionId: id, data: btoa(String.fromCharCode(...bytes)) };
    const options = { id: crypto.randomUUID() };
    for (const giveUp = Date.now() + patienceMs; ; await pause(retryMs)) {
      try {
        return await call('exec.input', input, options);
      } catch (error) {
        if (!(error instanceof Unanswered) || signal.aborted || Date.now() > giveUp) throw error;
      }
    }
  }

  return async bytes => {
    if (queue.length + bytes.length > maxQueuedBytes) {
      complain('That was not typed: at most 1 MiB of input can wait. Put it in a file.');
      return;
    }
    queue = [...queue, ...bytes];
    if (isSending) return;
    isSending = true;
    try {
      while (queue.length) await deliver(queue.splice(0, callBytes));
    } catch (error) {
      queue = [];
      complain(`Some input may not have arrived: ${error.message}`);
    }
    isSending = false;
  };
}
