export const cut = ({ wires }) =>
  Object.entries(wires).flatMap(([name, wire]) =>
    [false, true].map((loseReplies) => ({
      holds: [name],
      cause: (strength) => wire.cut(strength ** 2 * 2000, loseReplies),
    })),
  );

/** The site closes its link, and opens it again. */
export const offline = ({ actors }) => [
  { holds: ['site'], cause: (strength) => actors.site.ask('goOffline', 200 + strength * 800) },
];
