// The secret that this page shows to the console. passes.go says why it is held only in memory.

const linkPrefix = '#sign-in=';
const storageKey = 'pass';
const tabPatienceMs = 500;
const tabs = new BroadcastChannel('sign-in');
let pass;

export const hasLink = () => location.hash.startsWith(linkPrefix);

export const authorization = (secret = pass) => ({ Authorization: `Bearer ${secret}` });

const post = (path, secret) => fetch(path, { method: 'POST', headers: authorization(secret), keepalive: true });

async function trade(secret) {
  const response = secret && (await post('sign-in', secret));
  if (response?.ok) ({ pass } = await response.json());
  return response?.ok;
}

function takeStored() {
  const secret = sessionStorage.getItem(storageKey);
  sessionStorage.removeItem(storageKey);
  return secret;
}

// Another tab's answer is welcome however late it is, so onSilence only tells that none has come yet.
function askOtherTabs(onSilence) {
  const asker = crypto.randomUUID();
  const timer = setTimeout(onSilence, tabPatienceMs);
  return new Promise(resolve => {
    tabs.addEventListener('message', ({ data }) => data.invited === asker && resolve(data.pass));
    tabs.postMessage({ asker });
  }).finally(() => clearTimeout(timer));
}

async function inviteTab({ data }) {
  const response = data.asker && (await post('invite'));
  if (response?.ok) tabs.postMessage({ invited: data.asker, ...(await response.json()) });
}

function leave() {
  sessionStorage.setItem(storageKey, pass);
  post('leave');
}

// Signs in with a link, with what this tab stored as it reloaded, or through another tab.
// onRefusal is given an error while it still waits for that.
export async function signIn(onRefusal) {
  const stored = takeStored();
  const link = hasLink() && location.hash.slice(linkPrefix.length);
  if (link) history.replaceState(null, '', location.pathname);
  const refusal = new Error(link ? 'This link has been used, or has expired.' : 'This browser is not signed in.');
  if (!((await trade(link)) || (await trade(stored)) || (await trade(await askOtherTabs(() => onRefusal(refusal)))))) throw refusal;
  tabs.addEventListener('message', inviteTab);
  addEventListener('pagehide', leave);
  addEventListener('pageshow', event => event.persisted && location.reload());
}
