// Reads answers from folder names, as `fsvqa teach --folders` does.

const SPLITS = /^(train(ing)?|val(id(ation)?)?|dev|test(ing)?)$/i;

/**
 * Groups photos by their folder below the folders that all of them share.
 * Photos of one folder are named after it, and photos of none have the name "".
 */
export function byFolder(photos) {
  const paths = photos.map(({ path }) => path.toWellFormed().split("/").slice(0, -1));
  let depth = 0;
  while (paths[0]?.length > depth && paths.every((path) => path[depth] === paths[0][depth])) depth++;
  if (paths.every((path) => path.length === depth)) {
    return { groups: new Map(photos.length ? [[paths[0].at(-1) ?? "", photos]] : []), problems: [] };
  }
  const inFolders = paths.filter((path) => path.length > depth);
  if (inFolders.every((path) => path.length > depth + 1 && SPLITS.test(path[depth]))) {
    throw new Error(`These folders are splits, not answers. Choose one, such as ${inFolders.at(-1)[depth]}.`);
  }
  const groups = Map.groupBy(photos, (_, index) => paths[index][depth]);
  const loose = groups.get(undefined) ?? [];
  groups.delete(undefined);
  const reason = "It is in no subfolder, so it has no answer.";
  return { groups, problems: loose.map(({ name }) => ({ name, reason })) };
}
