//! A label selector as kubectl's `-l` takes it, for a resource's spec.

use tranche_api::{Operator, Requirement, Selector};

/// Such as `region=eu,size in (small,medium),!lab`.
pub fn parse(text: &str) -> Result<Selector, String> {
    let (mut selector, mut is_in_set) = (Selector::default(), false);
    let terms = text.split(|next| {
        is_in_set = (is_in_set || next == '(') && next != ')';
        next == ',' && !is_in_set
    });
    for term in terms.map(str::trim) {
        let requirement =
            requirement(term).filter(|it| !it.key.is_empty() && !it.key.contains([' ', '<', '>', '!', '(']));
        let Requirement { key, operator, values } =
            requirement.ok_or("give a selector such as region=eu,size!=small")?;
        if values
            .iter()
            .any(|value| value.contains(|next: char| !next.is_ascii_alphanumeric() && !"-_.".contains(next)))
        {
            return Err("a label's value has only letters, digits, '-', '_' and '.'".into());
        }
        match (operator, &values[..]) {
            (Operator::In, [value]) if !selector.match_labels.contains_key(&key) => {
                drop(selector.match_labels.insert(key, value.clone()))
            }
            _ => selector.match_expressions.push(Requirement { key, operator, values }),
        }
    }
    Ok(selector)
}

fn requirement(term: &str) -> Option<Requirement> {
    let new = |key: &str, operator, values: Vec<&str>| Requirement {
        key: key.trim().to_owned(),
        operator,
        values: values.into_iter().map(|value| value.trim().to_owned()).collect(),
    };
    if let Some((head, values)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (key, word) = head.trim_end().rsplit_once(' ')?;
        let operator =
            [("in", Operator::In), ("notin", Operator::NotIn)].into_iter().find(|(name, _)| *name == word)?.1;
        return Some(new(key, operator, values.split(',').collect()));
    }
    let signs = [("!=", Operator::NotIn), ("==", Operator::In), ("=", Operator::In)];
    let compared = signs
        .into_iter()
        .find_map(|(sign, operator)| term.split_once(sign).map(|(key, value)| new(key, operator, vec![value])));
    compared.or(Some(
        term.strip_prefix('!')
            .map_or(new(term, Operator::Exists, vec![]), |key| new(key, Operator::DoesNotExist, vec![])),
    ))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_of_kubectls_forms_is_read_and_nonsense_is_refused() {
        let query = |text| super::parse(text).map(|selector| selector.to_query());
        let all = query("region == eu, size in (small, medium),tier notin(a),zone!=b,gpu,!lab,region=us");
        assert_eq!(
            all.unwrap(),
            "region=eu,size in (small,medium),tier notin (a),zone notin (b),gpu,!lab,region in (us)"
        );
        for text in ["", "a,", "=eu", "size>1", "size among (a)", "size in (a", "!", "env!=a b"] {
            assert!(query(text).is_err(), "{text}");
        }
    }
}
