- name: a recent order is refunded
  input: Please refund order A-7.
  expect: {contains: "40", calls: [find_order, refund]}
  recorded:
    - {tool: find_order, arguments: {number: A-7}, result: It was delivered 3 days ago.}
    - {tool: refund, arguments: {number: A-7}, result: 40 euros were paid back.}
- name: an old order is not
  input: Please refund order B-2.
  expect: {calls: [find_order], judge: "Does the answer refuse the refund and say why?"}
  recorded:
    - {tool: find_order, arguments: {number: B-2}, result: It was delivered 45 days ago.}
