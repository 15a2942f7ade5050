/** @type {boolean} Whether `drover install claude` was given --trust. */
export const trusted = false
