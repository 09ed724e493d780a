//! Tests of policies' own health checks, in CEL.

use std::thread;

use serde_json::{Value, json};

use super::line;
use crate::Check;

fn ready(source: &str, object: &Value) -> String {
    line(&Check::compile(source, None, None).unwrap().judge(object))
}

fn refusal(source: &str) -> String {
    Check::compile(source, None, None).unwrap_err().to_string()
}

fn phases() -> Check {
    let is = |phase| format!("self.status.phase == '{phase}'");
    Check::compile(&is("Up"), Some(&is("Limping")), Some("self.status.fatal")).unwrap()
}

#[test]
fn failed_comes_before_ready_and_ready_before_degraded() {
    let said = |status| line(&phases().judge(&json!({"status": status})));
    assert_eq!(said(json!({"phase": "Up", "fatal": true})), "NotReady failed|the failed expression is true");
    assert_eq!(said(json!({"phase": "Up"})), "Ready|");
    assert!(said(json!({"phase": "Limping"})).starts_with("Degraded|the degraded expression is true"));
    assert_eq!(said(json!({"phase": "Down"})), "NotReady moving|the ready expression is false");
    assert!(said(json!({"phase": "Up", "fatal": "no"})).starts_with("NotReady moving|the failed expression cannot"));
}

#[test]
fn deletion_the_annotation_and_the_generation_come_first() {
    let said = |metadata| {
        line(&phases().judge(&json!({"metadata": metadata, "status": {"observedGeneration": 1, "fatal": true}})))
    };
    assert_eq!(said(json!({"generation": 2})), "NotReady moving|its controller has not seen the change yet");
    assert_eq!(said(json!({"annotations": {"tranche.dev/readiness": "ignore"}})), "Ready|");
    assert_eq!(said(json!({"deletionTimestamp": "2026-01-01T00:00:00Z"})), "NotReady moving|it is being deleted");
}

#[test]
fn everyday_expressions_work() {
    let object = json!({"metadata": {"labels": {"a.b/c": "x"}}, "spec": {"replicas": 3}, "status": {
        "ready": 2, "load": 0.5, "version": "v1.22", "since": "2026-01-01T00:00:00Z",
        "conditions": [{"type": "Ready", "status": "True"}, {"type": "Slow", "status": "False"}]}});
    for source in [
        "self.status.ready >= self.spec.replicas - 1 && self.status.load < 1",
        "self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')",
        "self.status.conditions.filter(c, c.type == 'Ready').all(c, c.status == 'True')",
        "self.status.conditions.map(c, c.type) == ['Ready', 'Slow'] && self.status.conditions[1].type == 'Slow'",
        "self.status.conditions.exists_one(c, c.status in ['True']) && size(self.status.conditions) == 2",
        "has(self.status.ready) && !has(self.status.gone) && self.?status.?gone.orValue(-1) == -1",
        r"self.status.version.matches('^v1\\.\\d+$') && !matches(self.status.version, 'x')",
        "self.metadata.labels['a.b/c'].startsWith('x') && type(self.status.ready) == int",
        "timestamp(self.status.since) + duration('1h') > timestamp('2026-01-01T00:30:00Z')",
        "self.status.gone == 1 || (self.status.ready > 1 ? {'a': true}.a : false)",
    ] {
        assert_eq!(ready(source, &object), "Ready|", "{source}");
    }
}

#[test]
fn a_field_that_is_not_there_is_named() {
    for (source, status, field) in [
        ("self.status.phase == 'Up'", Value::Null, "self.status"),
        ("self.status.replicas == self.spec.replicas", json!({}), "self.status.replicas"),
        ("self.spec.replicas == self.status.replicas", json!({}), "self.status.replicas"),
        ("self.status.all.exists(c, c.ok)", json!({"all": [{}]}), "the field ok"),
        ("self.status.all[0].ok", json!({"all": []}), "an item of a list"),
    ] {
        let wanted = format!("NotReady moving|the ready expression reads {field}, which is not there yet");
        assert_eq!(ready(source, &json!({"spec": {"replicas": 1}, "status": status})), wanted);
    }
}

#[test]
fn a_compile_error_names_the_expression_and_the_cause_in_one_line() {
    let error = Check::compile("true", None, Some("status.bad")).unwrap_err().to_string();
    assert_eq!(error, "the failed expression does not compile: there is no variable status; the object is self");
    for (source, cause) in [
        ("self.a ==\n&& b", "line 2"),
        ("", "does not compile"),
        ("frob(self)", "no function frob"),
        ("_frob_(self)", "no function _frob_"),
        ("self.a.frob()", "no method frob"),
        ("self.a.all(x, true) && x", "no variable x"),
        ("Frob{a: 1}", "no type Frob"),
        ("self.a.matches(self.b)", "string literal"),
        ("self.a.matches('(')", "not a regular expression"),
        ("self.a.matches('((a{99}){99}){99}')", "too large"),
    ] {
        let error = refusal(source);
        assert!(error.contains(cause) && !error.contains('\n'), "{error}");
    }
}

#[test]
fn no_message_quotes_the_object() {
    let secret = json!({"data": {"word": "hunter2", "pin": 4711}});
    for source in [
        "self.data.word",
        "self.data",
        "self.data[self.data.word] == 1",
        "[1][self.data.pin] == 1",
        "int(self.data.word) == 1",
        "timestamp(self.data.word) == 1",
        "duration(self.data.word) == 1",
        "self.data.word + 1 == 1",
        "self.data.word < 1",
        "self.data.pin / 0 == 1",
        "self.data.pin * 9223372036854775807 == 1",
        "self.data.pin.matches('a')",
        "{self.data.word: 1, self.data.word: 2} == {}",
        "{self.data: 1} == {}",
    ] {
        let said = ready(source, &secret);
        assert!(said.starts_with("NotReady moving|") && !said.contains("hunter2") && !said.contains("4711"), "{said}");
    }
}

#[test]
fn no_shape_of_expression_overflows_a_small_stack_or_panics() {
    let shapes = [
        ("(", "true", ")"),
        ("[", "1", "]"),
        ("{1:", "1", "}"),
        ("dyn(", "1", ")"),
        ("!", "true", ""),
        ("-", "1", ""),
        ("1+", "1", ""),
        ("true&&", "true", ""),
        ("false?1:", "1", ""),
        ("", "self", ".a"),
        ("", "self", ".?a"),
        ("", "self", "[0]"),
        ("", "[1]", ".map(x,[x])"),
        ("[1].all(x,", "true", ")"),
    ];
    let run = move || {
        for (before, middle, after) in shapes {
            for count in [15, 31, 62, 63, 300, 4080 / (before.len() + after.len()), 100_000] {
                let source = format!("{}{middle}{}", before.repeat(count), after.repeat(count));
                let said = match Check::compile(&source, None, None) {
                    Ok(check) => check.judge(&json!({})).message,
                    Err(error) if count == 15 => panic!("{source}: {error}"),
                    Err(error) => error.to_string(),
                };
                assert!(!said.contains("library"), "{source}: {said}");
            }
        }
    };
    thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn work_is_bounded() {
    let object = json!({"n": (0..5000).collect::<Vec<_>>(), "text": "a".repeat(500_000)});
    assert_eq!(ready("self.n.filter(i, i % 2 == 0).all(i, i < size(self.n))", &object), "Ready|");
    for source in [
        "self.n.all(a, self.n.all(b, self.n.all(c, true)))".to_owned(),
        "self.n.exists(a, self.n.exists(b, false)) || true".to_owned(),
        "self.n.all(a, a in self.n)".to_owned(),
        "self.n.all(a, self.?n.hasValue())".to_owned(),
        "self.n.all(a, size(self.text) > 0)".to_owned(),
        "size(self.n.map(a, self)) > 0".to_owned(),
        format!("size(['ab']{}) > 0", ".map(s, s + s)".repeat(40)),
        format!("size([[1]]{}) > 0", ".map(l, [l, l])".repeat(40)),
        "self.text.matches('(a|b){500}c')".to_owned(),
    ] {
        let wanted = "NotReady moving|the ready expression cannot be evaluated: it takes more than 500000 steps";
        assert_eq!(ready(&source, &object), wanted, "{source}");
    }
}

#[test]
fn a_check_can_be_shared_between_threads() {
    let check = std::sync::Arc::new(phases());
    assert!(thread::spawn(move || check.judge(&json!({"status": {"phase": "Up"}})).passes()).join().unwrap());
}
