//! Nomad can show an edited template as one deleted and one added, each with all its lines.

use crate::nomad::model::{Diff, FieldDiff};

/// `Template "local/site.conf"`, or else the block's own name.
pub fn title(block: &Diff) -> String {
    match destination(block) {
        Some(path) => format!("{} \"{path}\"", block.name),
        None => block.name.clone(),
    }
}

fn destination(block: &Diff) -> Option<&str> {
    let field = block.fields.iter().find(|field| block.name == "Template" && field.name == "DestPath")?;
    Some(if field.new.is_empty() { &field.old } else { &field.new })
}

/// Makes one edited template of a deleted and an added one: those with the same destination first,
/// and then the rest in their order, which may have moved.
pub fn pair(diff: &mut Diff) {
    for by_destination in [true, false] {
        while let Some((deleted, added)) = find_pair(&diff.objects, by_destination) {
            diff.objects[added] = edit(&diff.objects[deleted], &diff.objects[added]);
            diff.objects.remove(deleted);
        }
    }
    for part in diff.groups.iter_mut().chain(&mut diff.tasks) {
        pair(part);
    }
}

fn find_pair(blocks: &[Diff], by_destination: bool) -> Option<(usize, usize)> {
    let is = |block: &Diff, change: &str| block.name == "Template" && block.change == change;
    for (position, deleted) in blocks.iter().enumerate().filter(|(_, block)| is(block, "Deleted")) {
        let matches = |added: &Diff| {
            is(added, "Added") && (!by_destination || destination(added) == destination(deleted))
        };
        if let Some(added) = blocks.iter().position(matches) {
            return Some((position, added));
        }
    }
    None
}

fn edit(deleted: &Diff, added: &Diff) -> Diff {
    let mut fields: Vec<FieldDiff> = added.fields.clone();
    for old in &deleted.fields {
        match fields.iter_mut().find(|new| new.name == old.name) {
            Some(field) => {
                field.old = old.old.clone();
                field.change = if field.old == field.new { "None" } else { "Edited" }.into();
            }
            None => fields.push(old.clone()),
        }
    }
    let mut objects = added.objects.clone();
    for old in &deleted.objects {
        match objects.iter_mut().find(|new| new.name == old.name) {
            Some(object) => *object = edit(old, object),
            None => objects.push(old.clone()),
        }
    }
    Diff { change: "Edited".into(), fields, objects, ..added.clone() }
}
