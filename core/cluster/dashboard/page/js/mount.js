// Takes the place of a job's own mount.js. The page is at topologies/NAME/.

export const mountedAs = decodeURIComponent(location.pathname.split("/").at(-2) ?? "");
