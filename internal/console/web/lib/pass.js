// The secret that this page shows to the console. passes.go says why it is held only in memory.

const linkPrefix = '#sign-in=';
const storageKey = 'pass';
const tabPatienceMs = 2000;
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

function askOtherTabs() {
  const asker = crypto.randomUUID();
  return new Promise(resolve => {
    tabs.addEventListener('message', ({ data }) => data.invited === asker && resolve(data.pass));
    tabs.postMessage({ asker });
    setTimeout(resolve, tabPatienceMs);
  });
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
export async function signIn() {
  const stored = takeStored();
  const link = hasLink() && location.hash.slice(linkPrefix.length);
  if (link) history.replaceState(null, '', location.pathname);
  if (!((await trade(link)) || (await trade(stored)) || (await trade(await askOtherTabs())))) {
    throw new Error(link ? 'This link has been used, or has expired.' : 'This browser is not signed in.');
  }
  tabs.addEventListener('message', inviteTab);
  addEventListener('pagehide', leave);
  addEventListener('pageshow', event => event.persisted && location.reload());
}
