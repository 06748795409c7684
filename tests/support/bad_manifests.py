"""Manifests that both `hivelet validate` and the API server must refuse, each with its message."""


def head(kind, name="x"):
    return f"apiVersion: hivelet.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n"


def plan(*tasks):
    return head("Run") + "  swarm: team\n  plan:\n" + "".join(f"    - {task}\n" for task in tasks)


BAD = [
    (head("Agent") + "  descripton: x\n", ":5: spec.descripton: Unknown field. Did you mean `description`?"),
    (head("Agent") + "  description: 5\n", ":5: spec.description: This must be text. Put the value in quotes."),
    (head("Agent") + "  tools: [run_python]\n", "spec: `run_python` and `run_shell` need a sandbox."),
    (head("Agent") + "  tools:\n    - read_file\n    - rm\n", ":7: spec.tools[1]: Write `read_file`, "),
    (head("Agent") + "  agents: []\n  agents: []\n", ":6: spec.agents: Duplicate key: it is also on line 5."),
    (head("Agent") + "\tagents: []\n", ":5: Not valid YAML: this line is indented with a tab."),
    (head("Agent") + "  code: {}\n", ":5: spec.code: Give exactly one of `inline`, `module`."),
    (
        head("Agent") + "  code:\n    inline: |\n      x = 1\n      def f(:\n",
        ":8: spec.code.inline: Line 2 is not valid",
    ),
    (head("Agent") + "  env: [{name: HIVELET_X}]\n", ":5: spec.env[0].name: Names that start with `HIVELET_`"),
    (head("Agent") + "  resources: {limits: {memory: 1GB}}\n", ":5: spec.resources.limits.memory: Write a quantity"),
    (head("Agent", "My_Agent"), ":3: metadata.name: Use lower-case letters"),
    (head("Agnet"), ":2: kind: Unknown kind `Agnet`. Did you mean `Agent`?"),
    (head("Agent").replace("v1alpha1", "v1"), ":1: apiVersion: Write `apiVersion: hivelet.dev/v1alpha1`."),
    (head("Agent") + "---\n" + head("Agent"), ":8: metadata.name: Agent `x` is also defined in"),
    (head("Agent") + "---\n" + head("Swarm") + "  zombies: {}\n", ":8: metadata.name: An Agent is named `x` too"),
    (head("Swarm") + "  zombies: {max: '3'}\n", ":5: spec.zombies.max: This must be a whole number"),
    (head("Swarm") + "  zombies: {warm: 9}\n", ":5: spec.zombies: `warm` is above `max`."),
    (head("Swarm") + "  description: x\n", ":4: spec: Nobody could do this swarm's work."),
    (head("CapabilityProfile") + "  model: {}\n", ":5: spec.model.name: This field is required."),
    (
        head("CapabilityProfile") + "  model: {name: m, parameters: {api_base: x}}\n",
        "parameters.api_base: Unknown field",
    ),
    (head("Run") + "  goal: x\n", ":4: spec: Give exactly one of `swarm`, `agent`."),
    (plan("{id: a}"), ":7: spec.plan[0]: Say what the task does"),
    (plan("{id: a, agent: b}", "{id: a, agent: b}"), ":8: spec.plan[1].id: Task `a` has a duplicate id."),
    (plan("{id: input, agent: b}"), ":7: spec.plan[0].id: Task `input` has an id that references reserve"),
    (plan("{id: a, agent: b, dependsOn: [c]}", "{id: c, instruction: $a.result}"), "wait for each other: a -> c -> a"),
    (plan("{id: sum, agent: b}", "{id: c, instruction: $sun.result}"), "reference `$sun.result`. Did you mean `sum`?"),
    (plan("{id: a, agent: b}", "{id: c, instruction: $a}"), ":8: spec.plan[1].instruction: Task `c` has `$a`. Write"),
    (plan("{id: a, instruction: $item}"), "uses `$item` where there is no item"),
    (plan("{id: a, agent: b, forEach: rows}"), ":7: spec.plan[0].forEach: Task `a` needs a list"),
    (head("Agent").replace("kind:", "knd:"), ":1: It has no `kind`."),
    (head("Agent").replace("apiVersion:", "apiversion:"), ":1: apiVersion: Write `apiVersion"),
    ("a: &a [*a]\n", "too deep or too large"),
    ("", "There is no Hivelet manifest here."),
]
