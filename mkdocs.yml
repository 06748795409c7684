site_name: Hivelet
site_description: A Kubernetes operator and runtime for durable AI agents and swarms.
strict: true

theme:
  name: material
  font: false # Otherwise each page loads its fonts from another host.
  features: [content.code.copy, navigation.footer, navigation.tabs]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - index.md
      - tutorial.md
      - glossary.md
  - Guides:
      - Build agents:
          - guides/develop-locally.md
          - guides/connect-a-model.md
          - guides/add-a-tool-server.md
          - guides/connect-an-mcp-server.md
          - guides/require-approval.md
          - guides/build-a-chatbot.md
          - guides/read-invoices.md
          - guides/analyse-data.md
          - guides/build-a-coding-agent.md
          - guides/run-a-research-swarm.md
          - guides/troubleshoot-kubernetes.md
          - guides/use-pydantic-ai.md
          - guides/use-langgraph.md
          - guides/use-openai-agents.md
          - guides/add-an-external-agent.md
          - guides/test-an-agent.md
          - guides/evaluate-an-agent.md
          - guides/measure-a-model.md
          - guides/migrate.md
      - Use agents:
          - guides/call-an-agent.md
          - guides/receive-webhooks.md
          - guides/use-open-webui.md
          - guides/run-on-a-schedule.md
          - guides/use-the-console.md
          - guides/debug-a-run.md
      - Operate the platform:
          - guides/install.md
          - guides/install-for-a-company.md
          - guides/fit-your-cluster.md
          - guides/run-in-production.md
          - guides/monitor.md
          - guides/upgrade.md
          - guides/back-up-and-restore.md
  - Concepts:
      - Agents:
          - concepts/steps-and-tasks.md
          - concepts/durability.md
          - concepts/tools.md
          - concepts/files.md
          - concepts/packages.md
          - concepts/sandboxes.md
          - concepts/skills.md
          - concepts/long-jobs.md
          - concepts/sessions.md
          - concepts/memory.md
          - concepts/events.md
          - concepts/patterns.md
          - concepts/frameworks.md
      - Swarms:
          - concepts/routing.md
          - concepts/plans.md
          - concepts/zombies.md
      - Models:
          - concepts/models.md
          - concepts/model-selection.md
          - concepts/shared-models.md
      - The platform:
          - concepts/guardian.md
          - concepts/security.md
          - concepts/deploys.md
          - concepts/scaling.md
  - Kinds:
      - kinds/agent.md
      - kinds/swarm.md
      - kinds/run.md
      - kinds/toolserver.md
      - kinds/capabilityprofile.md
      - kinds/guardianpolicy.md
  - Reference:
      - reference/sdk.md
      - reference/cli.md
      - reference/cases.md
      - Fields: reference/fields.md
      - reference/status.md
      - reference/limits.md
      - reference/a2a.md
      - reference/mcp.md
      - reference/chart.md
      - reference/telemetry.md
  - Project:
      - performance.md
      - architecture.md
      - development.md
