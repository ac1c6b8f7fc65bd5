# From a product owner's brief to a report. This copy is yours to change.
version: 1
description: Design, code, test and document one use case, each with a review.
fields:
  design: fixed
states:
  design:
    agent: use-case-designer
    role: designer
    prompt: >-
      Write a design for the brief in a Markdown file, and set the field `design` to its path.
      If the baton names one already, revise that file. Split the work only if it has parts that
      can each be built, tested and documented alone, and give each part a section.
    permissions: { allow: [write, "shell(mkdir)"] }
    sets: [design]
    splits: true
    on_success: design-review
  design-review:
    agent: use-case-reviewer
    role: design reviewer
    stage: design
    prompt: >-
      Review the design. It must meet all of the brief, fit the code that exists, and say how
      each part will be tested. Any subtasks must cover it, in a workable order.
    on_success: code
    on_failure: design
  code:
    agent: use-case-coder
    role: coder
    prompt: Build what the design describes. Name the files that you changed.
    permissions: { allow: [write, shell] }
    per_subtask: true
    on_success: code-review
  code-review:
    agent: use-case-reviewer
    role: code reviewer
    stage: code
    prompt: Review the code against the design, for bugs, for bad input and for clarity.
    permissions: { allow: [shell], deny: [write] }
    per_subtask: true
    on_success: test
    on_failure: code
  test:
    agent: use-case-tester
    role: tester
    prompt: >-
      Write tests of what the brief and the design promise, and run them with the tests that
      exist. If the code is wrong, the outcome is failure, with the command and what it printed.
    permissions: { allow: [write, shell] }
    per_subtask: true
    on_success: test-review
    on_failure: code
  test-review:
    agent: use-case-reviewer
    role: test reviewer
    stage: test
    prompt: Run the tests and review them. They must pass, cover the design, and be able to fail.
    permissions: { allow: [shell], deny: [write] }
    per_subtask: true
    on_success: document
    on_failure: test
  document:
    agent: use-case-writer
    role: writer
    prompt: Document what was built, for those who will use it. Name the files that you changed.
    permissions: { allow: [write, "shell(mkdir)"] }
    per_subtask: true
    on_success: document-review
  document-review:
    agent: use-case-reviewer
    role: document reviewer
    stage: document
    prompt: Review the documents. Each statement and example must be true of the code.
    permissions: { allow: [shell], deny: [write] }
    per_subtask: true
    on_success: done
    on_failure: document
  done:
    end: success
    report: docs/use-cases/{scope}.md
