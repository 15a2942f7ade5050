// The address of a view, and of one thing in it. An id is any text.

export const href = (section, id) => (id ? `#/${section}/${encodeURIComponent(id)}` : `#/${section}`);

export function route() {
  const [, section, id = ''] = location.hash.split('/');
  try {
    return { section, id: decodeURIComponent(id) };
  } catch {
    return { section, id };
  }
}
