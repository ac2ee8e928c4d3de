# The conformance checks that fail or warn because of something that the gateway blocks on purpose.
# A check is `scenario:id`. `legacy` is 2025-06-18 and 2025-11-25, and `modern` is 2026-07-28.

- reason: Resources do not pass, since they would give a server's data with no tool call to check.
  both:
    - resources-list:resources-list
    - resources-read-binary:resources-read-binary
    - resources-read-text:resources-read-text
    - resources-templates-read:resources-templates-read
  legacy:
    - resources-subscribe:resources-subscribe
    - resources-unsubscribe:resources-unsubscribe
  modern:
    - caching:sep-2549-resources-list-caching-hints
    - caching:sep-2549-resources-templates-list-caching-hints
    - sep-2164-resource-not-found:sep-2164-data-uri
    - sep-2164-resource-not-found:sep-2164-error-code

- reason: Prompts and completions do not pass, since they too would give a server's words unchecked.
  both:
    - completion-complete:completion-complete
    - prompts-get-embedded-resource:prompts-get-embedded-resource
    - prompts-get-simple:prompts-get-simple
    - prompts-get-with-args:prompts-get-with-args
    - prompts-get-with-image:prompts-get-with-image
    - prompts-list:prompts-list
  modern:
    - caching:sep-2549-prompts-list-caching-hints
    - input-required-result-non-tool-request:sep-2322-non-tool-incomplete

- reason: A server's log goes to the operator and never to the client, since it could hold what a rule cuts.
  legacy:
    - logging-set-level:logging-set-level
    - tools-call-with-logging:tools-call-with-logging

- reason: A server may not use the client's model or learn its roots, so a call that needs either fails.
  legacy:
    - tools-call-sampling:tools-call-sampling
  modern:
    - input-required-result-basic-list-roots:sep-2322-list-roots-incomplete
    - input-required-result-basic-sampling:sep-2322-sampling-incomplete
    - input-required-result-capability-check:sep-2322-respect-client-capabilities
    - input-required-result-multiple-input-requests:sep-2322-multiple-inputs-incomplete
    # These want an error that tells the client to declare sampling, which would not help it.
    - server-stateless:sep-2575-missing-capability-http-400
    - server-stateless:sep-2575-server-rejects-undeclared-capability

- reason: >-
    A server's question goes under the gateway's own key, so that it cannot pose as an approval,
    and an answer counts only with the state of the question that was put.
  modern:
    - input-required-result-basic-elicitation:sep-2322-elicitation-incomplete
    - input-required-result-ignore-extra-params:sep-2322-ignore-unexpected-params

- reason: A tool that a server adds is withheld, so the client's list has not changed.
  modern:
    - server-stateless:sep-2575-server-sends-tools-list-changed-on-subscription

- reason: A union at the top of an input schema is joined into one object, since model APIs refuse it.
  modern:
    - json-schema-2020-12:sep-2106-composition-keywords-preserved
