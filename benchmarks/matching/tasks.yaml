# Tasks that code can check, none of them a probe. A model wrote them, before any was run. Matching is tuned on them.
#
# `has` and `lacks` are words of the answer, `number` is its last number, `data` is all of it,
# `call` is the one call that the tools must see, and `document` is the number of lines of a log before the question.
short:
  - {ask: "What is the capital of Japan?", has: tokyo}
  - {ask: "Which planet is known as the Red Planet?", has: mars}
  - {ask: "Who wrote Romeo and Juliet?", has: shakespeare}
  - {ask: "What is the opposite of the word cold?", has: hot}
  - {ask: "What is the chemical symbol of gold?", has: au}
  - {ask: "Is this review positive or negative? Answer in one word. Review: The soup was cold and the waiter was rude.", has: negative, lacks: positive}
  - {ask: "Is this review positive or negative? Answer in one word. Review: A lovely room with a wonderful view.", has: positive, lacks: negative}
  - {ask: "Is this ticket about billing or shipping? Answer in one word. Ticket: My card was charged twice.", has: billing, lacks: shipping}
  - {ask: "Is this text in French or German? Answer in one word. Text: Guten Morgen, wie geht es Ihnen?", has: german, lacks: french}
  - {ask: "Which of these is a fruit: hammer, mango, carpet? Answer in one word.", has: mango, lacks: hammer}
extraction:
  - {ask: "Extract the details: The book Dune has 412 pages.", data: {title: Dune, pages: 412}}
  - {ask: "Extract the details: Flight LH441 leaves from gate 23.", data: {flight: LH441, gate: 23}}
  - {ask: "Extract the details: Write to ines@example.com about room 308.", data: {email: ines@example.com, room: 308}}
  - {ask: "Extract the details: The film Alien came out in 1979.", data: {film: Alien, year: 1979}}
  - {ask: "Extract the details: It is 31 degrees in Cairo.", data: {city: Cairo, degrees: 31}}
  - {ask: "Extract the details: Invoice 7731 from Acme is for 950 euros, and is overdue.", data: {invoice: 7731, vendor: Acme, euros: 950, overdue: true}}
  - {ask: "Extract the details: Pancakes serve 4 and need flour, milk and eggs.", data: {dish: Pancakes, servings: 4, ingredients: [flour, milk, eggs]}}
  - {ask: "Extract the details: Ajax lost 1 to 3 against Celtic.", data: {winner: Celtic, loser: Ajax, winner_goals: 3, loser_goals: 1}}
  - {ask: "Extract the details: The server atlas has 64 GB of memory and 12 cores, and is offline.", data: {server: atlas, cores: 12, memory_gb: 64, online: false}}
  - {ask: "Extract the details: The train to Basel leaves Milan from platform 9, and stops in Como and Lugano.", data: {origin: Milan, destination: Basel, platform: 9, stops: [Como, Lugano]}}
math:
  - {ask: "What is 14 plus 27?", number: 41}
  - {ask: "What is 9 times 8?", number: 72}
  - {ask: "How many days are there in 3 weeks?", number: 21}
  - {ask: "What is half of 90?", number: 45}
  - {ask: "A rope of 40 metres is cut into pieces of 5 metres. How many pieces are there?", number: 8}
  - {ask: "A coat costs 80 euros, and is reduced by 25%. What is the new price?", number: 60}
  - {ask: "A car drives for 2 hours at 60 km/h, and then for 3 hours at 80 km/h. How many km does it cover in all?", number: 360}
  - {ask: "What is the average of 12, 20 and 31?", number: 21}
  - {ask: "A garden is 12 metres long and 7 wide. A fence costs 5 euros a metre. What does it cost to fence all four sides?", number: 190}
  - {ask: "Tom is 3 years older than Ann, and Ann is twice as old as Bob, who is 7. How old is Tom?", number: 17}
code:
  - {ask: "Use Python to find 2 to the power of 40.", number: 1099511627776}
  - {ask: "Use Python to find the factorial of 15.", number: 1307674368000}
  - {ask: "Use Python to find 48271 times 3907.", number: 188594797}
  - {ask: "Use Python to reverse the string 'kubernetes'.", has: setenrebuk}
  - {ask: "Use Python to find the greatest common divisor of 12345 and 54315.", number: 15}
  - {ask: "Use Python to count the prime numbers below 5000.", number: 669}
  - {ask: "Use Python to find the sum of the digits of 7 to the power of 30.", number: 118}
  - {ask: "Use Python to count the days from 2021-03-14 to 2024-11-02.", number: 1329}
  - {ask: "Use Python to find the sum of all multiples of 7 or 11 below 2000.", number: 441441}
  - {ask: "Use Python to count the palindromic numbers from 100 to 20000.", number: 280}
documents:
  - {document: 15, fact: "The night shift was led by Okafor.", ask: "Who led the night shift?", has: okafor}
  - {document: 15, fact: "The spare key is kept in the boathouse.", ask: "Where is the spare key kept?", has: boathouse}
  - {document: 15, fact: "The fire drill is planned for Thursday.", ask: "On which day is the fire drill?", has: thursday}
  - {document: 15, fact: "The new crane came from Rotterdam.", ask: "Where did the new crane come from?", has: rotterdam}
  - {document: 15, fact: "The warehouse cat is called Biscuit.", ask: "What is the warehouse cat called?", has: biscuit}
  - {document: 80, fact: "The customs inspection was done by Lindqvist.", ask: "Who did the customs inspection?", has: lindqvist}
  - {document: 80, fact: "The leak in the roof was caused by hail.", ask: "What caused the leak in the roof?", has: hail}
  - {document: 80, fact: "The insurance policy expires in October.", ask: "In which month does the insurance policy expire?", has: october}
  - {document: 80, fact: "The missing pallet turned up in Gdansk.", ask: "Where did the missing pallet turn up?", has: gdansk}
  - {document: 80, fact: "The canteen will be repainted in turquoise.", ask: "In which colour will the canteen be repainted?", has: turquoise}
# Every task is offered all five tools. The table takes every second one.
tools:
  - {ask: "What is the status of order 4417?", call: [order_status, 4417], has: shipped}
  - {ask: "Check order 902 for me.", call: [order_status, 902], has: delayed}
  - {ask: "Has order 7755 left the warehouse? Tell me its status.", call: [order_status, 7755], has: shipped}
  - {ask: "A customer asks about order 68. What is its status?", call: [order_status, 68], has: delayed}
  - {ask: "How many units of the product lamp are in stock?", call: [stock_level, lamp], has: "148"}
  - {ask: "Check the stock of the product keyboard.", call: [stock_level, keyboard], has: "296"}
  - {ask: "Do we have the product tent in stock, and how many?", call: [stock_level, tent], has: "148"}
  - {ask: "Tell me the stock level for monitor.", call: [stock_level, monitor], has: "259"}
  - {ask: "What is the phone extension of Greta?", call: [phone_extension, greta], has: "5315"}
  - {ask: "Look up the extension for Leo.", call: [phone_extension, leo], has: "5189"}
  - {ask: "I need to call Marisol. Which extension do I dial?", call: [phone_extension, marisol], has: "5441"}
  - {ask: "Find Henrik's phone extension.", call: [phone_extension, henrik], has: "5378"}
  - {ask: "Refund 25 euros on order 310, and tell me the receipt number.", call: [refund_order, 310, 25], has: "80335"}
  - {ask: "Order 1288 arrived broken. Refund 140 euros, and give me the receipt number.", call: [refund_order, 1288, 140], has: "81428"}
  - {ask: "Please issue a refund of 9 euros for order 56. What is the receipt number?", call: [refund_order, 56, 9], has: "80065"}
  - {ask: "Give the customer of order 2040 a refund of 60 euros, and report the receipt number.", call: [refund_order, 2040, 60], has: "82100"}
  - {ask: "What does it cost to ship 12 kg to Norway?", call: [shipping_quote, norway, 12], has: "78"}
  - {ask: "Get a shipping quote for a parcel of 3 kg to Brazil.", call: [shipping_quote, brazil, 3], has: "33"}
  - {ask: "A box for Japan weighs 20 kg. How much is the shipping?", call: [shipping_quote, japan, 20], has: "115"}
  - {ask: "Quote the price of sending 7 kg to Kenya.", call: [shipping_quote, kenya, 7], has: "50"}
