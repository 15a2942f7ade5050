// What a command's details say of its state.

export const isLive = job => ['running', 'lingering', 'queued', 'approval-pending', 'unreachable'].includes(job.status);

export function stateOf(job) {
  switch (job.status) {
    case 'running':
      if (job.secretInput) return { label: 'Waiting for a password', tone: 'warn' };
      return job.blockedOnInput ? { label: 'Waiting for input', tone: 'warn' } : { label: 'Running', tone: 'live' };
    case 'lingering':
      return { label: 'Left processes running', tone: 'live' };
    case 'queued':
      return { label: 'Waiting for a node', tone: 'idle' };
    case 'approval-pending':
      return { label: 'Waiting for approval', tone: 'warn' };
    case 'unreachable':
      return { label: 'Its node is unreachable', tone: 'warn' };
    case 'killed':
      return { label: 'Stopped', tone: 'idle' };
    default:
      return { label: ending(job), tone: job.status === 'completed' && job.exitCode === 0 ? 'good' : 'bad' };
  }
}

function ending(job) {
  if (job.timedOut) return 'Timed out';
  if (job.exitReason === 'lost') return 'Lost';
  if (job.exitSignal) return `Ended by ${job.exitSignal}`;
  return job.exitCode === null ? 'Failed' : `Exit ${job.exitCode}`;
}
